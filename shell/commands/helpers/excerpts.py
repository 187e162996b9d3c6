"""What head and tail share: an amount of lines or bytes, and taking it from either end of each input."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from shell.commands.helpers.filters import narrow, size, terminator, widen
from shell.context import Context
from shell.costs import joined_size, text_size
from shell.options import Parsed
from shell.streams import Stream

COMMON_OPTIONS = "c|bytes= n|lines= q|quiet|silent v|verbose z|zero-terminated"


class Amount(NamedTuple):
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


class Request(NamedTuple):
    options: Parsed
    amount: Amount
    headed: bool


def read_request(options: Parsed) -> Request:
    key, headers = options.last_of("n", "c"), options.last_of("q", "v")
    text = "10" if key is None else options.get(key) or ""
    number = size(text.removeprefix("-"), f"invalid number of {'bytes' if key == 'c' else 'lines'}")
    amount = Amount(number, text[0], "" if key == "c" else terminator(options))
    return Request(options, amount, headers == "v" if headers else len(options.operands) > 1)


def each_input(context: Context, request: Request, copy: Callable[[Context, Stream, Amount], None]) -> int:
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
            context.stdout.write(gap + header(name))
            gap = "\n"
        if stream is None:
            context.error(f"error reading '{name}': Is a directory")
            continue
        with stream:
            copy(context, stream, request.amount)
    return status


def header(name: str) -> str:
    return f"==> {'standard input' if name == '-' else name} <==\n"


def take(context: Context, stream: Stream, amount: Amount, emit: Callable[[str], object]) -> str:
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


def hold_back(context: Context, stream: Stream, amount: Amount, emit: Callable[[str], object]) -> str:
    """Emit all but the last `amount` of input, and give that."""
    window: deque[tuple[str, int]] = deque()
    total = 0
    with context.budget.gauge(lambda: sum(text_size(text) for text, _ in window)):
        for piece in amount.pieces(context, stream):
            context.budget.charge(text_size(piece[0]))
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
    window.clear()
    context.budget.charge(joined_size(texts))
    return "".join(texts)
