"""head and tail."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from shell.commands.filters import narrow, size, terminator, widen
from shell.context import Context, Inputs
from shell.errors import CommandError
from shell.options import Options, Parsed
from shell.streams import Stream

_COMMON = "c|bytes= n|lines= q|quiet|silent v|verbose z|zero-terminated"
_HEAD = Options(_COMMON, digits="n")
_TAIL = Options(f"{_COMMON} f F follow=? retry s|sleep-interval=", digits="n")
_OLD_HEAD = re.compile(r"-([0-9]+)([bkm]?)([cl]?)([qvz]*)")
_OLD_TAIL = re.compile(r"(\+|-(?=[0-9]))([0-9]*)([bcl]?)(f?)")


class _Amount(NamedTuple):
    """A number of lines that close with `end`, or of bytes if `end` is empty."""

    number: int
    sign: str
    end: str

    def pieces(self, context: Context, stream: Stream) -> Iterator[tuple[str, int]]:
        """The input in pieces, each with its number of units."""
        end = self.end
        if end:
            return ((text, text.count(end) + (text[-1] != end)) for text in stream.blocks(context.budget, end))
        return ((text, len(narrow(text))) for text in stream.chunks(context.budget))

    def split(self, text: str, units: int) -> tuple[str, str]:
        """The first `units` of the text, and the rest."""
        if not self.end:
            data = narrow(text)
            return widen(data[:units]), widen(data[units:])
        *first, rest = text.split(self.end, units)
        return (text[: len(text) - len(rest)], rest) if len(first) == units else (text, "")


def run_head(context: Context, args: list[str]) -> int:
    if args and (old := _OLD_HEAD.fullmatch(args[0])):
        number, multiplier, unit, flags = old.groups()
        in_bytes = unit == "c" or (multiplier and not unit)
        args = [f"-{flags}{'c' if in_bytes else 'n'}{number}{multiplier}", *args[1:]]
    return _each_input(context, _HEAD.parse(args), _head)


def run_tail(context: Context, args: list[str]) -> int:
    if args and (old := _OLD_TAIL.fullmatch(args[0])):
        sign, number, unit, follow = old.groups()
        if len(args) > 2 and args[1] != "--":
            raise CommandError(f"option used in invalid context -- {number[:1]}; use -n {args[0].lstrip('-')}")
        args = [f"-{follow}{'c' if unit in ('b', 'c') else 'n'}{sign}{number or 10}{unit.strip('cl')}", *args[1:]]
    options = _TAIL.parse(args)
    status = _each_input(context, options, _tail)
    if options.last_of("f", "F", "follow"):
        _follow(context, options)
    return status


def _each_input(context: Context, options: Parsed, copy: Callable[[Context, Stream, _Amount], None]) -> int:
    amount = _amount(options)
    inputs = Inputs(context, options.operands)
    headed, gap = _has_headers(options), ""
    for name, stream in inputs:
        if headed:
            context.stdout.write(gap + _header(name))
            gap = "\n"
        copy(context, stream, amount)
    return inputs.status


def _has_headers(options: Parsed) -> bool:
    choice = options.last_of("q", "v")
    return choice == "v" if choice else len(options.operands) > 1


def _header(name: str) -> str:
    return f"==> {'standard input' if name == '-' else name} <==\n"


def _amount(options: Parsed) -> _Amount:
    key = options.last_of("n", "c")
    text = "10" if key is None else options.get(key) or ""
    number = size(text.removeprefix("-"), f"invalid number of {'bytes' if key == 'c' else 'lines'}")
    return _Amount(number, text[0], "" if key == "c" else terminator(options))


def _head(context: Context, stream: Stream, amount: _Amount) -> None:
    if amount.sign == "-":
        kept = _hold_back(context, stream, amount, context.stdout.write)
        if stream.seekable:
            stream.unread(kept)
    elif amount.number:
        rest = _take(context, stream, amount, context.stdout.write)
        # Bytes are read exactly, so even a pipe keeps the rest.
        if stream.seekable or not amount.end:
            stream.unread(rest)


def _tail(context: Context, stream: Stream, amount: _Amount) -> None:
    if amount.sign != "+":
        if amount.number:
            context.stdout.write(_hold_back(context, stream, amount, len))
        return
    if amount.number > 1:
        context.stdout.write(_take(context, stream, amount._replace(number=amount.number - 1), len))
    for chunk in stream.chunks(context.budget):
        context.stdout.write(chunk)


def _take(context: Context, stream: Stream, amount: _Amount, emit: Callable[[str], object]) -> str:
    """Emit the first `amount` of input, and give what was read beyond it."""
    left = amount.number
    for chunk in stream.chunks(context.budget):
        units = chunk.count(amount.end) if amount.end else len(narrow(chunk))
        if units >= left:
            first, rest = amount.split(chunk, left)
            emit(first)
            return rest
        emit(chunk)
        left -= units
    return ""


def _hold_back(context: Context, stream: Stream, amount: _Amount, emit: Callable[[str], object]) -> str:
    """Emit all but the last `amount` of input, and give that."""
    window: deque[tuple[str, int]] = deque()
    total = 0
    with context.budget.gauge(lambda: sum(len(text) for text, _ in window)):
        for piece in amount.pieces(context, stream):
            context.budget.charge(len(piece[0]))
            window.append(piece)
            total += piece[1]
            while window and total - window[0][1] >= amount.number:
                text, units = window.popleft()
                total -= units
                emit(text)
    texts = [text for text, _ in window]
    if total > amount.number:
        first, texts[0] = amount.split(texts[0], total - amount.number)
        emit(first)
    return "".join(texts)


def _follow(context: Context, options: Parsed) -> None:
    if options.operands:
        raise CommandError("unsupported option '-f'")
