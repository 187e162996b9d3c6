"""cat, tac, rev and tee."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import accumulate, pairwise

from shell.commands.filters import LINE_COST, batches, caret_form, narrow
from shell.context import Context, Inputs
from shell.errors import SIGPIPE, CommandError, Signalled
from shell.fs.nodes import OpenFile
from shell.options import Options, Parsed
from shell.streams import Stream

_CAT = Options("A|show-all b|number-nonblank e E|show-ends n|number s|squeeze-blank t T|show-tabs u v|show-nonprinting")
_TAC = Options("b|before r|regex s|separator=")
_REV = Options("")
_TEE = Options("a|append i|ignore-interrupts p output-error=?")

_CAT_SHORTHANDS = {"A": "vET", "e": "vE", "t": "vT"}
_BLANK_RUN = re.compile("\n\n\n+")
_VISIBLE = [chr(byte) if chr(byte) in "\t\n" else caret_form(byte) for byte in range(256)]


def run_cat(context: Context, args: list[str]) -> int:
    options = _CAT.parse(args)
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


def run_tac(context: Context, args: list[str]) -> int:
    options = _TAC.parse(args)
    inputs = Inputs(context, options.operands, "failed to open '{}' for reading")
    separator = options.get("s")
    if separator == "" and "r" in options:
        raise CommandError("separator cannot be empty")
    for _, stream in inputs:
        with context.budget.holding() as hold:
            text = stream.read_all(context.budget)
            hold(len(text))
            if separator is not None and "r" in options:
                pieces = _reversed_at_matches(context, text, separator, before="b" in options)
            else:
                pieces = _reversed(context, text, "\n" if separator is None else separator or "\0", "b" in options)
            for piece in pieces:
                context.stdout.write(piece)
    return inputs.status


def _reversed(context: Context, text: str, separator: str, before: bool) -> Iterator[str]:
    """The records from last to first, a window of text at a time."""
    stop, window = len(text), 1 << 16
    last = True
    while True:
        context.budget.checkpoint()
        start = max(0, stop - window)
        first, *records = text[start:stop].rsplit(separator)
        stop = start + len(first)
        if not records and start:
            window *= 2
            continue
        records.reverse()
        if before:
            yield separator.join(["", *records]) + ("" if start else first)
        else:
            if not start:
                records.append(first)
            yield (records.pop(0) if last else "") + separator.join([*records, ""])
        if not start:
            return
        last = False


def _reversed_at_matches(context: Context, text: str, separator: str, *, before: bool) -> Iterator[str]:
    from shell.text.patterns import Dialect, PatternError, compile_pattern

    # tac's patterns are Emacs's: basic ones in which a bare + or ? repeats.
    repeats = {"+": r"\+", "?": r"\?", r"\+": "+", r"\?": "?"}
    source = re.sub(r"\[\^?.[^]]*]|\\.|[+?]", lambda found: repeats.get(found[0], found[0]), separator)
    try:
        pattern = compile_pattern(source, Dialect.BRE, multiline=True)
    except PatternError as error:
        raise CommandError(str(error)) from None
    context.budget.charge(LINE_COST * len(text))
    # It searches backwards, so the match that starts last wins: `[0-9]+` finds one digit at a time.
    lengths, limit, cut = [], len(text), len(text)
    for start in range(len(text) - 1, -1, -1):
        context.budget.checkpoint()
        if found := pattern.match(context.budget, text, start):
            edge = start if before else min(found.end(), limit)
            lengths.append(cut - edge)
            cut, limit = edge, start
    edges = list(accumulate([len(text), *lengths, cut], int.__sub__))
    for batch in batches(context.budget, list(pairwise(edges))):
        yield "".join([text[start:stop] for stop, start in batch])


def run_rev(context: Context, args: list[str]) -> int:
    inputs = Inputs(context, _REV.parse(args).operands, "cannot open {}")
    for _, stream in inputs:
        for block in stream.blocks(context.budget):
            context.stdout.write("\n".join(block[::-1].split("\n")[::-1]))
    return inputs.status


def run_tee(context: Context, args: list[str]) -> int:
    options = _TEE.parse(args)
    outlives_pipes = "p" in options or "output-error" in options
    status = 0
    with ExitStack() as stack:
        outputs = [("standard output", context.stdout)]
        for name in options.operands:
            context.budget.checkpoint()
            try:
                outputs.append((name, stack.enter_context(context.open(name, "a" if "a" in options else "w"))))
            except OSError as error:
                context.error(f"{name}: {error.strerror}")
                status = 1
        for chunk in context.stdin.chunks(context.budget):
            for name, stream in outputs.copy():
                context.budget.checkpoint()
                try:
                    stream.write(chunk)
                except OSError as error:
                    context.error(f"{name}: {error.strerror}")
                    outputs.remove((name, stream))
                    status = 1
                except Signalled as signal:
                    if not outlives_pipes or signal.number != SIGPIPE:
                        raise
                    outputs.remove((name, stream))
            if not outputs:
                break
    return status
