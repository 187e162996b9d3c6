"""cat: joins files, and can number their lines or show hidden characters."""

import re
from collections.abc import Iterable, Iterator

from shell.commands.helpers.filters import caret_form, narrow
from shell.context import Context, Inputs
from shell.fs.nodes import OpenFile
from shell.options import Options, Parsed
from shell.streams import Stream

_OPTIONS = Options(
    "A|show-all b|number-nonblank e E|show-ends n|number s|squeeze-blank t T|show-tabs u v|show-nonprinting"
)

_CAT_SHORTHANDS = {"A": "vET", "e": "vE", "t": "vT"}
_BLANK_RUN = re.compile("\n\n\n+")
_VISIBLE = [chr(byte) if chr(byte) in "\t\n" else caret_form(byte) for byte in range(256)]


def run_cat(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    inputs = Inputs(context, options.operands)
    chunks = _concatenated(context, inputs)
    for chunk in _decorated(chunks, options) if options.ordered else chunks:
        context.stdout.write(chunk)
    return inputs.status


def _concatenated(context: Context, inputs: Inputs) -> Iterator[str]:
    for name, stream in inputs:
        if _feeds_itself(stream, context.stdout):
            context.error(f"{name}: input file is output file")
            inputs.status = 1
        else:
            yield from stream.chunks(context.budget)


def _feeds_itself(source: Stream, target: Stream) -> bool:
    """As in `cat f >> f`."""
    if not (isinstance(source, OpenFile) and isinstance(target, OpenFile) and source.file is target.file):
        return False
    return source.offset < source.file.length or source.position < len(source.buffer)


def _decorated(chunks: Iterable[str], options: Parsed) -> Iterable[str]:
    flags = "".join(_CAT_SHORTHANDS.get(key, key) for key, _ in options.ordered)
    if "s" in flags:
        chunks = _squeezed(chunks)
    if "v" in flags:
        chunks = (narrow(chunk).translate(_VISIBLE) for chunk in chunks)
    if "T" in flags:
        chunks = (chunk.replace("\t", "^I") for chunk in chunks)
    if "n" in flags or "b" in flags:
        chunks = _numbered(chunks, skip_blank="b" in flags)
    if "E" in flags:
        chunks = (chunk.replace("\r\n", "^M\n").replace("\n", "$\n") for chunk in _whole_line_ends(chunks))
    return chunks


def _whole_line_ends(chunks: Iterable[str]) -> Iterator[str]:
    """No chunk ends between the two halves of a CRLF."""
    held = ""
    for chunk in chunks:
        text = held + chunk
        held = "\r" if text.endswith("\r") else ""
        yield text.removesuffix(held)
    if held:
        yield held


def _squeezed(chunks: Iterable[str]) -> Iterator[str]:
    before = "\n"
    for chunk in chunks:
        text = _BLANK_RUN.sub("\n\n", before + chunk)
        yield text[len(before) :]
        before = text[-2:]


def _numbered(chunks: Iterable[str], *, skip_blank: bool) -> Iterator[str]:
    count, mid_line = 0, False
    for chunk in filter(None, chunks):
        lines = chunk.removesuffix("\n").split("\n")
        continued = [lines.pop(0)] if mid_line else []
        lines = [f"{str(count := count + 1).rjust(6)}\t{line}" if line or not skip_blank else "" for line in lines]
        mid_line = not chunk.endswith("\n")
        yield "\n".join(continued + lines) + ("" if mid_line else "\n")
