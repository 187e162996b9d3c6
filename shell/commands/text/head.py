"""head: the start of each input."""

import re
from collections.abc import Sequence

from shell.commands.helpers.excerpts import COMMON_OPTIONS, Amount, Request, each_input, hold_back, read_request, take
from shell.commands.helpers.filters import remembered
from shell.context import Context
from shell.options import Options
from shell.streams import Stream

_OPTIONS = Options(COMMON_OPTIONS, digits="n")
_OLD_HEAD = re.compile(r"-([0-9]+)([bkm]?)([cl]?)([qvz]*)")


def run_head(context: Context, args: list[str]) -> int:
    return each_input(context, _head_request(args), _head)


@remembered
def _head_request(args: Sequence[str]) -> Request:
    if args and (old := _OLD_HEAD.fullmatch(args[0])):
        number, multiplier, unit, flags = old.groups()
        in_bytes = unit == "c" or (multiplier and not unit)
        args = [f"-{flags}{'c' if in_bytes else 'n'}{number}{multiplier}", *args[1:]]
    return read_request(_OPTIONS.parse(args))


def _head(context: Context, stream: Stream, amount: Amount) -> None:
    if amount.sign == "-":
        kept = hold_back(context, stream, amount, context.stdout.write)
        if stream.seekable:
            stream.unread(kept)
    elif amount.number:
        rest = take(context, stream, amount, context.stdout.write)
        # Bytes are read exactly, so even a pipe keeps the rest.
        if stream.seekable or not amount.end:
            stream.unread(rest)
