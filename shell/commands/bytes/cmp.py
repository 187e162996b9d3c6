"""cmp."""

from collections.abc import Iterator
from itertools import compress, count
from operator import ne

from shell.commands.helpers.filters import (
    BATCH,
    HUGE,
    at_most,
    byte_chunks,
    byte_range,
    caret_form,
    offset,
    open_or_fail,
)
from shell.context import Context
from shell.errors import CommandError
from shell.fs.nodes import OpenFile
from shell.options import Options, Parsed
from shell.streams import Stream

_OPTIONS = Options("b|print-bytes i|ignore-initial= l|verbose n|bytes= s|quiet|silent", status=2)


def run_cmp(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    operands = at_most(4, options.operands, 2)
    if not operands:
        raise CommandError("missing operand", 2)
    if "l" in options and "s" in options:
        raise CommandError("options -l and -s are incompatible", 2)
    names = [*operands, "-"][:2]
    first, _, second = (options.get("i") or "0").partition(":")
    skips = [
        offset(text, "invalid --ignore-initial value", 2)
        for text in operands[2:] + [first, second or first][len(operands[2:]) :]
    ]
    limit = offset(options.get("n") or str(HUGE), "invalid --bytes value", 2)
    try:
        with open_or_fail(context, names[0], 2) as left, open_or_fail(context, names[1], 2) as right:
            return 0 if left is right else _compare(context, names, [left, right], skips, limit, options)
    except CommandError as error:
        if "s" in options:
            return error.status
        raise


def _compare(
    context: Context, names: list[str], streams: list[Stream], skips: list[int], limit: int, options: Parsed
) -> int:
    sides = list(zip(streams, skips, strict=True))
    sizes = [stream.file.size() - skip for stream, skip in sides if isinstance(stream, OpenFile)]
    width = len(str(max(0, min([limit, *sizes]))))
    position = lines = status = 0
    at_line_start = True
    for left, right in _aligned(
        *(byte_range(byte_chunks(context.budget, stream), skip, limit) for stream, skip in sides)
    ):
        context.budget.checkpoint()
        if not left or not right:
            place = f"line {lines}" if at_line_start else f"in line {lines + 1}"
            where = f"after byte {position}" + f", {place}" * ("l" not in options) if position else "which is empty"
            if "s" not in options:  # It is an answer, and no error.
                context.inform(f"{context.argv[0]}: EOF on {names[bool(left)]} {where}\n")
            return 1
        report = []
        for index in compress(count(), map(ne, left, right)) if left != right else ():
            if "s" in options:
                return 1
            shown = [
                f"{byte:3o} {caret_form(byte)}" if "b" in options else f"{byte:3o}"
                for byte in (left[index], right[index])
            ]
            if "l" not in options:
                line = lines + left.count(b"\n", 0, index) + 1
                values = f" is {' '.join(shown)}" if "b" in options else ""
                context.stdout.write(
                    f"{names[0]} {names[1]} differ: byte {position + index + 1}, line {line}{values}\n"
                )
                return 1
            report.append(f"{position + index + 1:{width}} {shown[0].ljust(8 * ('b' in options))} {shown[1]}\n")
            status = 1
        context.stdout.write("".join(report))
        position, lines, at_line_start = position + len(left), lines + left.count(b"\n"), left.endswith(b"\n")
    return status


def _aligned(lefts: Iterator[bytes], rights: Iterator[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Equally long pieces of both inputs; if one ends first, its last piece is empty."""
    left = right = b""
    while True:
        left, right = left or next(lefts, b""), right or next(rights, b"")
        length = min(len(left), len(right), BATCH)
        if not length:
            if left or right:
                yield left, right
            return
        yield left[:length], right[:length]
        left, right = left[length:], right[length:]
