"""truncate and dd, which make and cut data by its size in bytes."""

import re
from collections.abc import Callable, Iterator

from shell.commands.filters import HUGE, byte_chunks, byte_range, create_or_fail, open_or_fail, size, write_bytes
from shell.commands.trees import Report, quoted
from shell.context import Context
from shell.errors import CommandError
from shell.fs import File
from shell.options import Options
from shell.streams import CHUNK_SIZE, Stream, to_bytes, to_text

_TRUNCATE = Options("s|size= r|reference= c|no-create")
_DD = Options("")

#: From the sign of a size to the new size, given the old one and the number.
_ADJUSTMENTS: dict[str, Callable[[int, int], int]] = {
    "": lambda _, number: number,
    "+": lambda old, number: old + number,
    "-": lambda old, number: max(0, old - number),
    "<": min,
    ">": max,
    "/": lambda old, number: old - old % number,
    "%": lambda old, number: old + -old % number,
}
_DD_WORDING = "failed to open '{}'"
_DD_OPERANDS = ("if", "of", "bs", "count", "skip", "conv", "iflag", "status")
_DD_CHOICES = {
    "conv": ("ucase", "lcase", "fsync", "fdatasync"),
    "iflag": ("fullblock",),
    "status": ("none", "noxfer", "progress"),
}


def run_truncate(context: Context, args: list[str]) -> int:
    options = _TRUNCATE.parse(args)
    if not options.last_of("s", "r"):
        raise CommandError("you must specify either ‘--size’ or ‘--reference’")
    text = options.get("s", "+0").lstrip()
    sign = text[:1] if text[:1] in _ADJUSTMENTS else ""
    number = size(text[len(sign) :], "Invalid number", int(sign in ("/", "%")))
    if "r" in options and not sign:
        raise CommandError("you must specify a relative ‘--size’ with ‘--reference’")
    if not options.operands:
        raise CommandError("missing file operand")
    reference = context.fs.stat(context.path(options["r"])) if "r" in options else None
    with Report(context) as report:
        for name in report.each(options.operands):
            path = context.path(name)
            if "c" in options and context.fs.find(path) is None:
                continue
            try:
                with context.fs.open(path, "a"):
                    node = context.fs.stat(path)
            except OSError as error:
                report.fail(f"cannot open {quoted(name)} for writing: {error.strerror}")
                continue
            if isinstance(node, File):
                _resize(context, path, node.size(), _ADJUSTMENTS[sign]((reference or node).size(), number))
            else:
                report.fail(f"failed to truncate {quoted(name)}: Invalid argument")
    return report.status


def _resize(context: Context, path: str, old: int, new: int) -> None:
    if new >= old:
        context.budget.charge(new - old)
        with context.fs.open(path, "a") as stream:
            for start in range(old, new, CHUNK_SIZE):
                context.budget.checkpoint()
                stream.write("\0" * min(CHUNK_SIZE, new - start))
        return
    context.budget.charge(new)
    with context.fs.open(path) as stream:
        kept = list(byte_range(byte_chunks(context.budget, stream), 0, new))
    with context.fs.open(path, "w") as stream:
        write_bytes(stream, kept)


def run_dd(context: Context, args: list[str]) -> int:
    given = dict(map(_dd_operand, _DD.parse(args).operands))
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
        context.complain(f"{records} in\n{records} out\n{transfer}")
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
