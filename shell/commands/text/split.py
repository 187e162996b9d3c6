"""split. Each way of splitting yields numbered fragments of narrowed text; equal numbers make one file."""

import re
import string
from collections.abc import Iterable, Iterator
from itertools import count, groupby
from operator import itemgetter

from shell.commands.helpers.filters import (
    at_most,
    collect_lines,
    create_or_fail,
    narrow,
    natural,
    open_or_fail,
    size,
    terminated,
    widen,
)
from shell.context import Context
from shell.costs import text_size
from shell.errors import CommandError
from shell.fs.nodes import OpenFile
from shell.options import Options, Parsed
from shell.streams import Stream, Text

_OPTIONS = Options(
    "a|suffix-length= additional-suffix= b|bytes= C|line-bytes= d numeric-suffixes=? x hex-suffixes=? "
    "e|elide-empty-files filter= l|lines= n|number= t|separator= u|unbuffered verbose",
    digits="l",
)
_CHUNKS = re.compile(r"(?:([lr])/)?(?:([0-9]+)/)?([0-9]+)")
_Fragments = Iterator[tuple[int, str]]


def run_split(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    operands = at_most(2, options.operands)
    source, prefix = operands + ["-", "x"][len(operands) :]
    ways = [(key, value) for key, value in options.ordered if key in ("b", "C", "l", "n")]
    if len(ways) > 1:
        raise CommandError("cannot split in more than one way")
    way, amount = ways[0] if ways else ("l", "1000")
    end, total = _separator(options), 0
    with open_or_fail(context, source, 1, "cannot open '{}' for reading") as stream:
        if way == "n":
            kind, only, total = _chunking(amount)
            fragments = _in_chunks(context, stream, kind, total, end)
            if only:
                context.stdout.write(widen(next(text for number, text in fragments if number == only - 1)))
                return 0
            fragments = (fragment for fragment in fragments if fragment[1] or "e" not in options)
        elif way == "b":
            fragments = _by_bytes(
                map(narrow, stream.chunks(context.budget)), size(amount, "invalid number of bytes", 1)
            )
        elif way == "C":
            blocks = map(narrow, stream.blocks(context.budget, end))
            fragments = _by_line_bytes(blocks, size(amount, "invalid number of bytes", 1), end)
        else:
            blocks = map(narrow, stream.blocks(context.budget, end))
            fragments = _by_lines(blocks, natural(amount, "invalid number of lines", 1), end)
        return _write_files(context, stream, fragments, _names(prefix, options, total), options)


def _separator(options: Parsed) -> str:
    text = options.get("t")
    separator = "\n" if text is None else "\0" if text == "\\0" else text
    if len(narrow(separator)) != 1:
        raise CommandError(f"multi-character separator ‘{text}’" if text else "empty record separator")
    return separator


def _chunking(text: str) -> tuple[str, int, int]:
    found = _CHUNKS.fullmatch(text)
    if not found:
        raise CommandError(f"invalid number of chunks: ‘{text}’")
    total = natural(found[3], "invalid number of chunks", 1)
    only = natural(found[2], "invalid chunk number", 1) if found[2] else 0
    if only > total:
        raise CommandError(f"invalid chunk number: ‘{only}’")
    return found[1] or "", only, total


def _by_bytes(chunks: Iterable[str], limit: int) -> _Fragments:
    offset = 0
    for chunk in chunks:
        for start in range(-(offset % limit), len(chunk), limit):
            yield (offset + start) // limit, chunk[max(0, start) : start + limit]
        offset += len(chunk)


def _by_lines(blocks: Iterable[str], limit: int, end: str) -> _Fragments:
    offset = 0
    for block in blocks:
        lines = block.removesuffix(end).split(end)
        for start in range(-(offset % limit), len(lines), limit):
            closed = start + limit < len(lines) or block.endswith(end)
            yield (offset + start) // limit, end.join(lines[max(0, start) : start + limit]) + end * closed
        offset += len(lines)


def _by_line_bytes(blocks: Iterable[str], limit: int, end: str) -> _Fragments:
    number = used = 0
    for block in blocks:
        start = 0
        while start < len(block):
            reach = start + limit - used
            stop = len(block) if reach > len(block) else block.rfind(end, start, reach) + 1
            if not stop and used:
                number, used = number + 1, 0
                continue
            stop = stop or reach
            yield number, block[start:stop]
            start, used = stop, used + stop - start


def _in_chunks(context: Context, stream: Stream, kind: str, total: int, end: str) -> _Fragments:
    if kind != "r" and not stream.seekable:
        raise CommandError("cannot determine file size; split a file, or use -n r/N")
    budget = context.budget
    with budget.holding() as hold:
        text = narrow(stream.read_all(budget))
        hold(text_size(text))
        if kind == "r":
            lines = collect_lines(Text(text).blocks(budget, end), hold, end)
            unclosed = -1 if text.endswith(end) else (len(lines) - 1) % total
            for number in range(total):
                budget.checkpoint()
                yield number, terminated(lines[number::total], end)[: -1 if number == unclosed else None]
            return
        share, start = max(1, len(text) // total), 0
        for number in range(total):
            budget.checkpoint()
            stop = len(text) if number == total - 1 else (number + 1) * share
            if kind == "l" and stop > start:
                stop = text.find(end, stop - 1) + 1 or len(text)
            yield number, text[start:stop]
            start = max(start, stop)


def _names(prefix: str, options: Parsed, total: int) -> Iterator[str]:
    extension = options.get("additional-suffix") or ""
    if "/" in extension:
        raise CommandError(f"invalid suffix ‘{extension}’, contains directory separator")
    style = options.last_of("d", "numeric-suffixes", "x", "hex-suffixes")
    alphabet = string.ascii_lowercase if not style else string.digits + "abcdef" * (style[0] in "xh")
    given = options.get(style) or "" if style else ""
    if given.strip(alphabet) or len(given) > 18:
        raise CommandError(f"invalid start value for numerical suffix: ‘{given}’")
    first = int(given or "0", len(alphabet))
    needed = next(digits for digits in count(1) if len(alphabet) ** digits >= total + first * (first < total))
    length = natural(options.get("a") or "0", "invalid suffix length")
    if length and (length < needed or length > 255):
        raise CommandError(f"the suffix length needs to be between {needed} and 255")
    grows = not (length or given or total)
    length = length or max(2, needed)
    if len(given.lstrip("0")) > length:
        raise CommandError("numerical suffix start value is too large for the suffix length")
    return (prefix + suffix + extension for suffix in _suffixes(alphabet, length, first, grows))


def _suffixes(alphabet: str, length: int, first: int, grows: bool) -> Iterator[str]:
    """Growing suffixes still sort in order: after `yz` comes `zaaa`."""
    base, stem = len(alphabet), ""
    while True:
        for number in range(first, base**length - grows * base ** (length - 1)):
            yield stem + "".join([alphabet[number // base**place % base] for place in reversed(range(length))])
        if not grows:
            raise CommandError("output file suffixes exhausted")
        stem, length = stem + alphabet[-1], length + 1


def _write_files(context: Context, source: Stream, fragments: _Fragments, names: Iterator[str], options: Parsed) -> int:
    command = options.get("filter")
    for (_, group), name in zip(groupby(fragments, itemgetter(0)), names, strict=False):
        context.budget.checkpoint()
        if "verbose" in options:
            context.stdout.write(f"creating file '{name}'\n" if command is None else f"executing with FILE={name}\n")
        texts = (widen(text) for _, text in group)
        if command is not None:
            _filter(context, command, name, texts)
            continue
        if isinstance(source, OpenFile) and source.file is context.fs.find(context.path(name)):
            raise CommandError(f"'{name}' would overwrite input; aborting")
        with create_or_fail(context, name) as output:
            for text in texts:
                output.write(text)
    return 0


def _filter(context: Context, command: str, name: str, texts: Iterable[str]) -> None:
    with context.budget.holding() as hold:
        kept = []
        for text in texts:
            hold(text_size(text))
            kept.append(text)
        environment = context.environment() | {"FILE": name}
        child = context.start(["sh", "-c", command], stdin=Text("".join(kept)), environment=environment)
        if status := context.finish(child):
            raise CommandError(f"with FILE={name}, exit {status} from command: {command}", status)
