"""`mapfile`, and what it has in common with `read`."""

from collections.abc import Iterator
from itertools import islice

from shell.builtins.arguments import builtin_options, count
from shell.errors import CommandError
from shell.expand import arrays, references
from shell.interp import scripts
from shell.interp.processes import Process
from shell.options import Parsed
from shell.state.arrays import IndexedArray
from shell.streams import Stream
from shell.text.quoting import single_quoted

_OPTIONS = builtin_options("t d= n= O= s= u= C= c=")


def line_delimiter(options: Parsed) -> str:
    given = options.get("d")
    return "\n" if given is None else given[:1] or "\0"


def input_stream(process: Process, descriptor: int) -> Stream:
    if descriptor not in process.descriptors:
        raise CommandError(f"{descriptor}: invalid file descriptor: Bad file descriptor")
    return process.descriptors[descriptor]


def require_indexed(process: Process, name: str) -> None:
    if not references.is_name(name):
        raise CommandError(f"`{name}': not a valid identifier")
    if not isinstance(references.array_to_change(process, name)[0], IndexedArray):
        raise CommandError(f"{name}: not an indexed array")


def run_mapfile(process: Process, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    name, callback = (*options.operands, "MAPFILE")[0], options.get("C")
    index = count(options.get("O") or "0", "array origin")
    quantum = count(options.get("c") or "5000", "callback quantum")
    if not quantum:
        raise CommandError("0: invalid callback quantum")
    if not name:
        raise CommandError("empty array variable name", 2)
    blocks = _blocks(process, options)
    require_indexed(process, name)
    arrays.assign_array(process, name, [], append="O" in options)
    try:
        for number, block in enumerate(blocks, 1):
            lines = _lines(block, line_delimiter(options), trim="t" in options)
            if callback and not number % quantum:
                scripts.run_text(process, f"{callback} {index} {single_quoted(lines[0])}")
            arrays.assign_array(process, name, [arrays.Keyed(str(index), lines[0], False), lines[1:]], append=True)
            index += len(lines)
    except OSError as error:  # bash takes this for the end of the input.
        process.report(f"{process.argv[0]}: read error: {error.strerror}")
    return 0


def _blocks(process: Process, options: Parsed) -> Iterator[str]:
    """The wanted input: in runs of lines, or line by line where they are counted."""
    most, skipped = (count(options.get(key) or "0", "line count") for key in "ns")
    stream = input_stream(process, count(options.get("u") or "0", "file descriptor specification"))
    budget, delimiter = process.budget, line_delimiter(options)

    def next_line() -> str:
        budget.step()
        return stream.read_line(budget, delimiter)

    def blocks() -> Iterator[str]:
        lines = iter(next_line, "")
        next(islice(lines, skipped, skipped), None)
        yield from islice(lines, most or None) if most or "C" in options else stream.blocks(budget, delimiter)

    return blocks()


def _lines(block: str, delimiter: str, *, trim: bool) -> list[str]:
    *lines, unfinished = block.split(delimiter)
    if not trim and delimiter != "\0":
        lines = [line + delimiter for line in lines]
    if unfinished:
        lines.append(unfinished)
    return [line.partition("\0")[0] for line in lines] if delimiter != "\0" and "\0" in block else lines
