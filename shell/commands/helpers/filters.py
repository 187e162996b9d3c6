"""What the text filters share: counts with suffixes, batches of lines, and working on bytes."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import AnyStr, TypeVar

from shell.budget import Budget
from shell.caches import make_room, register_cache
from shell.context import Context
from shell.costs import PARSED_CHARACTER_COST, STRING_COST, text_size
from shell.errors import CommandError
from shell.options import Options, Parsed
from shell.streams import CHUNK_SIZE, Stream, to_bytes, to_text

T = TypeVar("T")
U = TypeVar("U")

#: How many items to handle between checkpoints.
BATCH = 4096
#: Larger counts mean the same as this one, which is still a valid index.
HUGE = 2**62
#: For `bytes.translate`: a dot in place of each byte that cannot be printed.
DOTTED = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))

_MOST_REMEMBERED, _LONGEST_REMEMBERED = 128, 2000
_SIZE = re.compile(r"\s*\+?([0-9]*)(?:(b)|([kKmMGTPEZY])(iB|B)?)?", re.ASCII)


def narrow(text: str) -> str:
    """One character for each byte, for the programs that count or compare bytes."""
    return text if text.isascii() else to_bytes(text).decode("latin-1")


def widen(text: str) -> str:
    """The inverse of `narrow`."""
    return text if text.isascii() else to_text(text.encode("latin-1"))


def byte_length(text: str) -> int:
    return len(text) if text.isascii() else len(to_bytes(text))


def terminator(options: Parsed) -> str:
    return "\0" if "z" in options else "\n"


def natural(text: str, complaint: str, minimum: int = 0, status: int = 1) -> int:
    """A count in plain digits."""
    digits = text.lstrip().removeprefix("+")
    if digits.isascii() and digits.isdecimal():
        value = min(int(digits.lstrip("0")[:20] or "0"), HUGE)
        if value >= minimum:
            return value
    raise CommandError(f"{complaint}: ‘{text}’", status)


def size(text: str, complaint: str, minimum: int = 0, status: int = 1) -> int:
    """A count that may end in a multiplier, as in `2K`, `1MB` or `3b`."""
    found = _SIZE.fullmatch(text)
    if found and any(found.groups()):
        digits, blocks, prefix, unit = found.groups()
        value = natural(digits or "1", complaint) * (512 if blocks else 1)
        if prefix:
            value *= (1000 if unit == "B" else 1024) ** ("KMGTPEZY".index(prefix.upper()) + 1)
        if value >= minimum:
            return min(value, HUGE)
    raise CommandError(f"{complaint}: ‘{text}’", status)


def remembered(read: Callable[[Sequence[str]], T]) -> Callable[[Sequence[str]], T]:
    """Caches what `read` makes of short argument lists, for loops. Runs share the results, so never change one."""
    cache: dict[tuple[str, ...], T] = {}
    register_cache(cache.clear)

    def recall(args: Sequence[str]) -> T:
        result = cache.get(key := tuple(args))
        if result is None:
            result = read(args)
            if (length := sum(map(len, args)) + len(args)) < _LONGEST_REMEMBERED:
                make_room(PARSED_CHARACTER_COST * length)
                if len(cache) >= _MOST_REMEMBERED:
                    cache.clear()
                cache[key] = result
        return result

    return recall


def repeated(pattern: str, count: int) -> str:
    """`(?:pattern){count}`, for one that matches in only one way. `re` would keep a note on each turn."""
    thousands, rest = divmod(count, 1000)
    return f"(?>(?:{pattern}){{1000}}){{{thousands}}}" * bool(thousands) + f"(?:{pattern}){{{rest}}}"


def charge_pieces(budget: Budget, text: str, separators: Iterable[str]) -> None:
    """Call before splitting text that may hold one enormous line."""
    if len(text) > 2 * CHUNK_SIZE:
        budget.charge(text_size(text) + STRING_COST * sum(map(text.count, separators)))


def at_most(count: int, operands: list[str], status: int = 1) -> list[str]:
    if len(operands) > count:
        raise CommandError(f"extra operand ‘{operands[count]}’", status)
    return operands


def open_or_fail(context: Context, name: str, status: int = 1, wording: str = "{}") -> Stream:
    """Open an input that the command cannot do without."""
    context.budget.checkpoint()
    try:
        return context.open_input(name)
    except OSError as error:
        raise CommandError(f"{wording.format(name)}: {error.strerror}", status) from None


def create_or_fail(context: Context, name: str | None, status: int = 1, wording: str = "{}") -> Stream:
    """Open the output file, or stdout if none is named."""
    try:
        return context.stdout if name is None else context.open(name, "w")
    except OSError as error:
        raise CommandError(f"{wording.format(name)}: {error.strerror}", status) from None


def batches(budget: Budget, items: Sequence[T], length: int = BATCH) -> Iterator[Sequence[T]]:
    for start in range(0, len(items), length):
        budget.checkpoint()
        yield items[start : start + length]


def map_batches(budget: Budget, convert: Callable[[Sequence[T]], Iterable[U]], items: Sequence[T]) -> list[U]:
    converted = list(convert(items[:BATCH])) if items else []
    for start in range(BATCH, len(items), BATCH):
        budget.checkpoint()
        converted += convert(items[start : start + BATCH])
    return converted


def narrow_lines(budget: Budget, stream: Stream, end: str = "\n") -> Iterator[list[str]]:
    """Batches of narrowed lines, without terminators."""
    return (narrow(block).removesuffix(end).split(end) for block in stream.blocks(budget, end))


def collect_lines(blocks: Iterable[str], hold: Callable[[int], None], end: str = "\n") -> list[str]:
    """Every line at once, without terminators."""
    lines: list[str] = []
    for block in blocks:
        batch = block.removesuffix(end).split(end)
        hold(text_size(block) + STRING_COST * len(batch))
        lines += batch
    return lines


def terminated(lines: Sequence[str], end: str = "\n") -> str:
    return end.join(lines) + end if lines else ""


def byte_chunks(budget: Budget, stream: Stream) -> Iterator[bytes]:
    return map(to_bytes, stream.chunks(budget))


def worked_on(budget: Budget, chunks: Iterable[AnyStr]) -> Iterator[AnyStr]:
    """For a command that makes many small objects of each chunk, and keeps them while it waits."""
    for chunk in chunks:
        size = STRING_COST // 2 * len(chunk)
        budget.add_overhead(size)
        try:
            yield chunk
        finally:
            budget.overhead -= size


def whole_units(chunks: Iterable[bytes], unit: int) -> Iterator[bytes]:
    """Regroup the data so that every piece but the last is a multiple of `unit` bytes long."""
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        if whole := len(pending) - len(pending) % unit:
            yield bytes(pending[:whole])
            del pending[:whole]
    if pending:
        yield bytes(pending)


def decoded(chunks: Iterable[bytes]) -> Iterator[str]:
    """The data as text, without tearing a character that straddles two chunks."""
    rest = b""
    try:
        for chunk in chunks:
            data = rest + chunk
            text, used = codecs.utf_8_decode(data, "surrogateescape")
            rest = data[used:]
            yield text
    except CommandError:
        yield to_text(rest)
        raise
    if rest:
        yield to_text(rest)


def write_bytes(stream: Stream, chunks: Iterable[bytes]) -> None:
    for text in decoded(chunks):
        stream.write(text)


def wrapped(texts: Iterable[str], width: int) -> Iterator[str]:
    """The text in lines of `width` characters."""
    column = 0
    for text in filter(None, texts):
        lines = [text[max(0, start) : start + width] for start in range(-column, len(text), width)]
        column = (column + len(text)) % width
        yield "\n".join(lines) + ("" if column else "\n")
    if column:
        yield "\n"


def byte_range(chunks: Iterable[bytes], skip: int, limit: int) -> Iterator[bytes]:
    """At most `limit` bytes that follow the first `skip`. It reads no further than it must."""
    for chunk in chunks if skip or limit else ():
        part = chunk[skip : skip + limit]
        skip, limit = max(0, skip - len(chunk)), limit - len(part)
        if part:
            yield part
        if not skip and not limit:
            return


def offset(text: str, complaint: str, status: int = 1) -> int:
    """A `size` that may also be hexadecimal or octal, as in C."""
    if re.fullmatch("0[xX][0-9a-fA-F]+|0[0-7]+", text):
        return min(int(text, 16 if text[1] in "xX" else 8), HUGE)
    return size(text, complaint, 0, status)


def caret_form(byte: int) -> str:
    """A byte as `cat -v` shows it."""
    low = byte & 127
    return ("M-" if byte > 127 else "") + (f"^{chr(low ^ 64)}" if low < 32 or low == 127 else chr(low))


def without_operands(options: Options, args: list[str]) -> Parsed:
    parsed = options.parse(args)
    at_most(0, parsed.operands)
    return parsed


def range_pieces(values: range, item_size: int) -> Iterator[range]:
    count = max(1, min(1000, CHUNK_SIZE // item_size))
    while values:
        yield values[:count]
        values = values[count:]
