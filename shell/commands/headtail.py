"""head and tail."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from shell.commands.filters import narrow, remembered, size, terminator, widen
from shell.context import Context
from shell.errors import CommandError
from shell.fs import File
from shell.options import Options, Parsed
from shell.streams import Stream

_COMMON = "c|bytes= n|lines= q|quiet|silent v|verbose z|zero-terminated"
_HEAD = Options(_COMMON, digits="n")
_TAIL = Options(f"{_COMMON} f F follow=? retry s|sleep-interval=", digits="n")
_OLD_HEAD = re.compile(r"-([0-9]+)([bkm]?)([cl]?)([qvz]*)")
_OLD_TAIL = re.compile(r"(\+|-(?=[0-9]))([0-9]*)([bcl]?)(f?)")
_POLL_INTERVAL = 0.02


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
        rest = text.split(self.end, units)[-1]
        return text[: len(text) - len(rest)], rest


class _Request(NamedTuple):
    options: Parsed
    amount: _Amount
    headed: bool


def run_head(context: Context, args: list[str]) -> int:
    return _each_input(context, _head_request(args), _head)


def run_tail(context: Context, args: list[str]) -> int:
    request = _tail_request(args)
    following = request.options.last_of("f", "F", "follow")
    if not request.amount.number and request.amount.sign != "+" and not following:
        return 0
    status = _each_input(context, request, _tail)
    if following:
        _follow(context, request)
    return status


@remembered
def _head_request(args: Sequence[str]) -> _Request:
    if args and (old := _OLD_HEAD.fullmatch(args[0])):
        number, multiplier, unit, flags = old.groups()
        in_bytes = unit == "c" or (multiplier and not unit)
        args = [f"-{flags}{'c' if in_bytes else 'n'}{number}{multiplier}", *args[1:]]
    return _request(_HEAD.parse(args))


@remembered
def _tail_request(args: Sequence[str]) -> _Request:
    if args and (old := _OLD_TAIL.fullmatch(args[0])):
        sign, number, unit, follow = old.groups()
        if len(args) > 2 and args[1] != "--":
            raise CommandError(f"option used in invalid context -- {number[:1]}; use -n {args[0].lstrip('-')}")
        args = [f"-{follow}{'c' if unit in ('b', 'c') else 'n'}{sign}{number or 10}{unit.strip('cl')}", *args[1:]]
    return _request(_TAIL.parse(args))


def _request(options: Parsed) -> _Request:
    key, headers = options.last_of("n", "c"), options.last_of("q", "v")
    text = "10" if key is None else options.get(key) or ""
    number = size(text.removeprefix("-"), f"invalid number of {'bytes' if key == 'c' else 'lines'}")
    amount = _Amount(number, text[0], "" if key == "c" else terminator(options))
    return _Request(options, amount, headers == "v" if headers else len(options.operands) > 1)


def _each_input(context: Context, request: _Request, copy: Callable[[Context, Stream, _Amount], None]) -> int:
    status, gap = 0, ""
    for name in request.options.operands or ["-"]:
        stream = None
        try:
            stream = context.open_input(name)
        except OSError as error:
            status = 1
            if not isinstance(error, IsADirectoryError):
                context.error(f"cannot open '{name}' for reading: {error.strerror}")
                continue
        if request.headed:
            context.stdout.write(gap + _header(name))
            gap = "\n"
        if stream is None:
            context.error(f"error reading '{name}': Is a directory")
            continue
        with stream:
            copy(context, stream, request.amount)
    return status


def _header(name: str) -> str:
    return f"==> {'standard input' if name == '-' else name} <==\n"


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
        if stream.seekable:
            _skip_to_last_chunks(context, stream, amount)
        context.stdout.write(_hold_back(context, stream, amount, len))
        return
    if amount.number > 1:
        context.stdout.write(_take(context, stream, amount._replace(number=amount.number - 1), len))
    for chunk in stream.chunks(context.budget):
        context.stdout.write(chunk)


def _skip_to_last_chunks(context: Context, stream: Stream, amount: _Amount) -> None:
    """A file is in memory already, so its lines can be counted from the end."""
    chunks = list(stream.chunks(context.budget))
    kept, units = [], 0
    while chunks and units <= amount.number:
        kept.append(chunks.pop())
        units += kept[-1].count(amount.end) if amount.end else len(kept[-1])
    stream.unread("".join(reversed(kept)))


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


def _follow(context: Context, request: _Request) -> None:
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
                    context.stdout.write("\n" + _header(name))
                context.stdout.write(text[length:])
                shown = [name]
            lengths[name] = len(text)


def _current_text(context: Context, name: str) -> str | None:
    node = context.fs.find(context.path(name))
    return node.text() if isinstance(node, File) else None
