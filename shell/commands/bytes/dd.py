"""dd: copies bytes by the block."""

import re
from collections.abc import Iterator

from shell.commands.helpers.filters import HUGE, byte_range, create_or_fail, open_or_fail, size, write_bytes
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options
from shell.streams import Stream, to_bytes, to_text

_OPTIONS = Options("")
_DD_WORDING = "failed to open '{}'"
_DD_OPERANDS = ("if", "of", "bs", "count", "skip", "conv", "iflag", "status")
_DD_CHOICES = {
    "conv": ("ucase", "lcase", "fsync", "fdatasync"),
    "iflag": ("fullblock",),
    "status": ("none", "noxfer", "progress"),
}


def run_dd(context: Context, args: list[str]) -> int:
    given = dict(map(_dd_operand, _OPTIONS.parse(args).operands))
    block = _dd_number(given.get("bs", "512"), 1)
    skip = block * _dd_number(given.get("skip", "0"))
    limit = block * _dd_number(given["count"]) if "count" in given else HUGE
    conversions = given.get("conv", "").split(",")
    convert = bytes.upper if "ucase" in conversions else bytes.lower if "lcase" in conversions else bytes
    copied = 0

    def counted(chunk: bytes) -> bytes:
        nonlocal copied
        copied += len(chunk)
        return convert(chunk)

    with (
        open_or_fail(context, given.get("if", "-"), 1, _DD_WORDING) as source,
        create_or_fail(context, given.get("of"), 1, _DD_WORDING) as target,
    ):
        write_bytes(target, map(counted, byte_range(_first_bytes(context, source, skip + limit), skip, limit)))
    if given.get("status") != "none":
        records = f"{copied // block}+{int(copied % block > 0)} records"
        transfer = "" if given.get("status") == "noxfer" else f"{copied} bytes copied\n"
        context.inform(f"{records} in\n{records} out\n{transfer}")
    return 0


def _dd_operand(word: str) -> tuple[str, str]:
    key, equals, value = word.partition("=")
    if not equals or key not in _DD_OPERANDS:
        raise CommandError(f"unsupported operand ‘{word}’; supported operands: {' '.join(_DD_OPERANDS)}")
    if key in _DD_CHOICES and not set(value.split(",")) <= set(_DD_CHOICES[key]):
        raise CommandError(f"unsupported operand ‘{word}’; {key} may be: {' '.join(_DD_CHOICES[key])}")
    return key, value


def _dd_number(text: str, minimum: int = 0) -> int:
    return size(re.sub(r"(?<=[0-9])c\Z", "", text), "invalid number", minimum)


def _first_bytes(context: Context, stream: Stream, wanted: int) -> Iterator[bytes]:
    """What follows them is left for the next command."""
    while wanted and (chunk := to_bytes(stream.read(wanted))):
        context.budget.checkpoint()
        if len(chunk) > wanted:
            stream.unread(to_text(chunk[wanted:]))
            chunk = chunk[:wanted]
        wanted -= len(chunk)
        yield chunk
