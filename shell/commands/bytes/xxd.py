"""xxd."""

import re
import string
from collections.abc import Iterable, Iterator

from shell.budget import Budget
from shell.commands.helpers.filters import (
    DOTTED,
    HUGE,
    at_most,
    byte_chunks,
    byte_range,
    create_or_fail,
    narrow,
    offset,
    open_or_fail,
    whole_units,
    worked_on,
    wrapped,
    write_bytes,
)
from shell.context import Context
from shell.errors import CommandError
from shell.fs import File
from shell.options import Options, Parsed
from shell.streams import Stream, Text, to_bytes, to_text

_OPTIONS = Options("a b C c= d e g= i l= n= o= p r s= u", permute=False)
#: xxd's long options have one dash.
_SPELLINGS = {
    f"{dashes}{name}": f"-{letter}"
    for dashes in ("-", "--")
    for letter, names in {
        "a": "autoskip",
        "b": "bits",
        "C": "capitalize",
        "c": "cols",
        "g": "groupsize",
        "i": "include",
        "l": "len",
        "n": "name",
        "o": "offset",
        "p": "ps plain postscript",
        "r": "revert",
        "s": "seek skip",
        "u": "uppercase",
    }.items()
    for name in names.split()
}
_BITS = [f"{byte:08b}" for byte in range(256)]
#: The address, then pairs of digits up to the two spaces that stand before the text.
_DUMP_LINE = re.compile(r"[^0-9a-f]*([0-9a-f]{1,15})[^0-9a-f] *((?: ?[0-9a-f]{2})*)", re.ASCII | re.IGNORECASE)
_HEX_PAIRS = re.compile("(?:[0-9a-fA-F]{2})+")


def run_xxd(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse([_SPELLINGS.get(arg, arg) for arg in args])
    source, target = [*at_most(2, options.operands), "-", "-"][:2]
    style = options.last_of("b", "e", "i", "p")
    columns = _number(options, "c", 0) or {"b": 6, "i": 12, "p": 30}.get(style or "", 16)
    if style != "p" and columns > (65536 if style == "i" else 256):
        raise CommandError("invalid number of columns (max. 256)")
    if "r" in options and style not in (None, "p"):
        raise CommandError("sorry, cannot revert this type of hexdump", 255)
    if (
        "r" in options
        and target != "-"
        and isinstance(old := context.fs.find(context.path(target)), File)
        and old.size()
    ):
        raise CommandError(f"patching '{target}' in place is not supported; redirect the output instead")
    with (
        open_or_fail(context, source, 2) as stream,
        create_or_fail(context, None if target == "-" else target, 3) as out,
    ):
        if "r" in options:
            data = _from_plain(context.budget, stream) if style else _from_dump(context.budget, stream, columns)
            write_bytes(out, _placed(context.budget, data, _number(options, "s", 0)))
            return 0
        start, chunks = _window(context.budget, stream, options)
        if style == "p":
            digits = (chunk.hex().upper() if "u" in options else chunk.hex() for chunk in chunks)
            texts = wrapped(digits, HUGE if options.get("c") == "0" else 2 * columns)
        elif style == "i":
            texts = _as_c_array(chunks, columns, options.get("n") or (source if source != "-" else ""), options)
        else:
            texts = _Dump(options, style, columns).texts(chunks, start + _number(options, "o", 0))
        for text in texts:
            out.write(text)
    return 0


def _number(options: Parsed, key: str, default: int) -> int:
    text = options.get(key)
    return default if text is None else offset(text.removeprefix("+"), f"invalid argument for -{key}")


def _window(budget: Budget, stream: Stream, options: Parsed) -> tuple[int, Iterator[bytes]]:
    """Where the dump starts, and its bytes."""
    seek = options.get("s") or ""
    if seek.startswith("-"):
        data = to_bytes(stream.read_all(budget)) if stream.seekable else b""
        start = len(data) - offset(seek[1:], "invalid argument for -s")
        if start < 0:
            raise CommandError("sorry, cannot seek", 4)
        chunks = byte_chunks(budget, Text(to_text(data)))
    else:
        start, chunks = _number(options, "s", 0), byte_chunks(budget, stream)
        if not stream.seekable:
            chunks = _at_least(start, chunks)
    return start, worked_on(budget, byte_range(chunks, start, _number(options, "l", HUGE)))


def _at_least(length: int, chunks: Iterator[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        length -= len(chunk)
        yield chunk
    if length > 0:
        raise CommandError("sorry, cannot seek", 4)


class _Dump:
    def __init__(self, options: Parsed, style: str | None, columns: int) -> None:
        self.style = style
        self.columns = columns
        self.group = min(_number(options, "g", {"b": 1, "e": 4}.get(style or "", 2)) or columns, columns)
        if style == "e" and self.group & (self.group - 1):
            raise CommandError("number of octets per group must be a power of 2 with -e")
        self.upper = "u" in options
        self.skips_zeros = "a" in options
        digits = 8 if style == "b" else 2
        self.template = (
            f"%08{'d' if 'd' in options else 'x'}: %-{digits * columns + (columns - 1) // self.group}s  %s\n"
        )

    def texts(self, chunks: Iterable[bytes], address: int) -> Iterator[str]:
        columns, template = self.columns, self.template
        zeros, run, held = bytes(columns), 0, ["", ""]
        for data in whole_units(chunks, columns):
            starts, text = range(0, len(data), columns), data.translate(DOTTED).decode()
            rows = [data[start : start + columns] for start in starts]
            lines = [
                template % (address + start, digits, text[start : start + columns])
                for start, digits in zip(starts, self._digits(rows), strict=True)
            ]
            address += len(data)
            # Of a run of zero lines the first is shown, then a star for more than one other.
            for index, row in enumerate(rows if self.skips_zeros else ()):
                if row != zeros:
                    lines[index] = ("" if run < 2 else held[1] if run == 2 else "*\n") + lines[index]
                    run = 0
                elif (run := run + 1) > 1:
                    held, lines[index] = [held[1], lines[index]], ""
            yield "".join(lines)
        if run > 1:
            yield ("" if run == 2 else held[0] if run == 3 else "*\n") + held[1]

    def _digits(self, rows: list[bytes]) -> list[str]:
        group = self.group
        if self.style is None:
            spelled = [row.hex(" ", -group) for row in rows]
        else:
            spell = self._bits if self.style == "b" else self._little_endian
            spelled = [" ".join([spell(row[at : at + group]) for at in range(0, len(row), group)]) for row in rows]
        return list(map(str.upper, spelled)) if self.upper else spelled

    def _bits(self, group: bytes) -> str:
        return "".join([_BITS[byte] for byte in group])

    def _little_endian(self, group: bytes) -> str:
        return group[::-1].hex().rjust(2 * self.group)


def _as_c_array(chunks: Iterable[bytes], columns: int, name: str, options: Parsed) -> Iterator[str]:
    name = "__" * name[:1].isdigit() + re.sub("[^A-Za-z0-9]", "_", narrow(name))
    name, length_name = (name.upper(), name.upper() + "_LEN") if "C" in options else (name, name + "_len")
    if name:
        yield f"unsigned char {name}[] = {{\n"
    total = 0
    for data in whole_units(chunks, columns):
        rows = [data[start : start + columns].hex(" ") for start in range(0, len(data), columns)]
        text = ",\n".join(["  0x" + row.replace(" ", ", 0x") for row in rows])
        yield ",\n" * bool(total) + (text.upper() if "u" in options else text)
        total += len(data)
    yield "\n" * bool(total)
    if name:
        yield f"}};\nunsigned int {length_name} = {total};\n"


def _from_plain(budget: Budget, stream: Stream) -> Iterator[tuple[int, bytes]]:
    """Runs of bytes with their addresses. Blanks may fall within a pair of digits."""
    address, odd = 0, ""
    for chunk in stream.chunks(budget):
        text = odd + "".join(chunk.split())
        data = bytes.fromhex("".join(_HEX_PAIRS.findall(text)))
        odd = text[len(text) - (len(text) - len(text.rstrip(string.hexdigits))) % 2 :]
        yield address, data
        address += len(data)


def _from_dump(budget: Budget, stream: Stream, columns: int) -> Iterator[tuple[int, bytes]]:
    for lines in stream.lines(budget):
        for found in filter(None, map(_DUMP_LINE.match, lines)):
            yield int(found[1], 16), bytes.fromhex(found[2])[:columns]


def _placed(budget: Budget, runs: Iterable[tuple[int, bytes]], shift: int) -> Iterator[bytes]:
    """The runs one after another, with zeros in the gaps."""
    position = 0
    for address, data in runs:
        gap = address + shift - position
        if gap < 0:
            raise CommandError("sorry, cannot seek backwards", 5)
        budget.charge(gap)
        yield bytes(gap) + data
        position += gap + len(data)
