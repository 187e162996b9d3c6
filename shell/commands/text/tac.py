"""tac: prints lines last to first."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise

from shell.commands.helpers.filters import batches
from shell.context import Context, Inputs
from shell.costs import STRING_COST, text_size
from shell.errors import CommandError
from shell.options import Options

_OPTIONS = Options("b|before r|regex s|separator=")


def run_tac(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    inputs = Inputs(context, options.operands, "failed to open '{}' for reading")
    separator = options.get("s")
    if separator == "" and "r" in options:
        raise CommandError("separator cannot be empty")
    for _, stream in inputs:
        with context.budget.holding() as hold:
            text = stream.read_all(context.budget)
            hold(text_size(text))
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
    context.budget.charge(STRING_COST * len(text))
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
