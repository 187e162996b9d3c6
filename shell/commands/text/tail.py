"""tail: the end of each input."""

import re
from collections.abc import Sequence

from shell.commands.helpers.excerpts import (
    COMMON_OPTIONS,
    Amount,
    Request,
    each_input,
    header,
    hold_back,
    read_request,
    take,
)
from shell.commands.helpers.filters import remembered
from shell.context import Context
from shell.errors import CommandError
from shell.fs import File
from shell.options import Options
from shell.streams import Stream

_OPTIONS = Options(f"{COMMON_OPTIONS} f F follow=? retry s|sleep-interval=", digits="n")
_OLD_TAIL = re.compile(r"(\+|-(?=[0-9]))([0-9]*)([bcl]?)(f?)")
_POLL_INTERVAL = 0.02


def run_tail(context: Context, args: list[str]) -> int:
    request = _tail_request(args)
    following = request.options.last_of("f", "F", "follow")
    if not request.amount.number and request.amount.sign != "+" and not following:
        return 0
    status = each_input(context, request, _tail)
    if following:
        _follow(context, request)
    return status


@remembered
def _tail_request(args: Sequence[str]) -> Request:
    if args and (old := _OLD_TAIL.fullmatch(args[0])):
        sign, number, unit, follow = old.groups()
        if len(args) > 2 and args[1] != "--":
            raise CommandError(f"option used in invalid context -- {number[:1]}; use -n {args[0].lstrip('-')}")
        args = [f"-{follow}{'c' if unit in ('b', 'c') else 'n'}{sign}{number or 10}{unit.strip('cl')}", *args[1:]]
    return read_request(_OPTIONS.parse(args))


def _tail(context: Context, stream: Stream, amount: Amount) -> None:
    if amount.sign != "+":
        if stream.seekable:
            _skip_to_last_chunks(context, stream, amount)
        context.stdout.write(hold_back(context, stream, amount, len))
        return
    if amount.number > 1:
        context.stdout.write(take(context, stream, amount._replace(number=amount.number - 1), len))
    for chunk in stream.chunks(context.budget):
        context.stdout.write(chunk)


def _skip_to_last_chunks(context: Context, stream: Stream, amount: Amount) -> None:
    """A file is in memory already, so its lines can be counted from the end."""
    chunks = list(stream.chunks(context.budget))
    kept, units = [], 0
    while chunks and units <= amount.number:
        kept.append(chunks.pop())
        units += kept[-1].count(amount.end) if amount.end else len(kept[-1])
    stream.unread("".join(reversed(kept)))


def _follow(context: Context, request: Request) -> None:
    """Print what is added to the files, until killed. A pipe has ended by now, so it is not followed."""
    options = request.options
    waits = "F" in options or "retry" in options
    texts = {name: _current_text(context, name) for name in options.operands if name != "-"}
    lengths = {name: len(text or "") for name, text in texts.items() if text is not None or waits}
    shown = options.operands[-1:]
    while lengths:
        context.scheduler.sleep(_POLL_INTERVAL)
        for name, length in lengths.items():
            text = _current_text(context, name) or ""
            if len(text) < length:
                context.error(f"{name}: file truncated")
                length = 0
            if len(text) > length:
                if shown != [name] and request.headed:
                    context.stdout.write("\n" + header(name))
                context.stdout.write(text[length:])
                shown = [name]
            lengths[name] = len(text)


def _current_text(context: Context, name: str) -> str | None:
    node = context.fs.find(context.path(name))
    return node.text() if isinstance(node, File) else None
