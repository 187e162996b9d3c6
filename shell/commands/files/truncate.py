"""truncate: sets files' sizes."""

from collections.abc import Callable

from shell.commands.helpers.filters import byte_chunks, byte_range, size, write_bytes
from shell.commands.helpers.trees import Report, quoted
from shell.context import Context
from shell.errors import CommandError
from shell.fs import File
from shell.options import Options
from shell.streams import CHUNK_SIZE

_OPTIONS = Options("s|size= r|reference= c|no-create")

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


def run_truncate(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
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
