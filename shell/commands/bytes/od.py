"""od."""

import math
import re
import struct
from array import array
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from shell.commands.helpers.filters import (
    DOTTED,
    HUGE,
    byte_chunks,
    byte_range,
    natural,
    offset,
    whole_units,
    worked_on,
)
from shell.context import Context, Inputs
from shell.costs import STRING_COST
from shell.errors import CommandError
from shell.options import Options, Parsed

_OPTIONS = Options(
    "A|address-radix= j|skip-bytes= N|read-bytes= t|format= v|output-duplicates w|width=? endian= "
    "a b B c d D f h H i I l L o O s x X"
)
_SHORTHANDS = {"a": "a", "b": "o1", "c": "c", "d": "u2", "D": "u4", "f": "f4", "i": "d4", "O": "o4", "s": "d2"}
_SHORTHANDS |= dict.fromkeys("oB", "o2") | dict.fromkeys("xh", "x2") | dict.fromkeys("HX", "x4")
_SHORTHANDS |= dict.fromkeys("IlL", "d8")
_ADDRESSES = {"o": "%07o", "d": "%07d", "x": "%06x", "n": "%.0s"}
_TYPE = re.compile(r"(?:([ac])|([doux])([1248CSIL]?)|(f)([48FD]?))(z?)")
_SIZES = {"C": 1, "S": 2, "I": 4, "L": 8, "F": 4, "D": 8, "1": 1, "2": 2, "4": 4, "8": 8}
_CONTROL_NAMES = "nulsohstxetxeotenqackbel bs ht nl vt ff cr so sidledc1dc2dc3dc4naksynetbcan emsubesc fs gs rs us sp"
_ESCAPES = dict(zip(b"\0\a\b\f\n\r\t\v", "0abfnrtv", strict=True))


class _Type(NamedTuple):
    """How to show each item of `size` bytes: unpack it by `code`, `spell` it, and print it by `conversion`."""

    size: int
    code: str
    width: int
    conversion: str
    spell: Callable[[Any], str] | None
    with_text: bool


def run_od(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    radix = options.get("A")
    if radix is not None and radix[:1] not in _ADDRESSES:
        raise CommandError(f"invalid output address radix '{radix}'; it must be one character from [doxn]")
    address_format = _ADDRESSES[(radix or "o")[0]]
    skip = offset(options.get("j") or "0", "invalid -j argument")
    limit = offset(options.get("N") or str(HUGE), "invalid -N argument")
    layout = _Layout(context, options, len(address_format % 0))
    inputs = Inputs(context, options.operands)
    seen = opened = 0

    def chunks() -> Iterator[bytes]:
        nonlocal seen, opened
        for _, stream in inputs:
            opened += 1
            for chunk in worked_on(context.budget, byte_chunks(context.budget, stream)):
                seen += len(chunk)
                yield chunk

    address, previous, starred = skip, b"", False
    for data in whole_units(byte_range(chunks(), skip, limit), layout.block_size):
        context.budget.charge(len(layout.types) * 8 * len(data))
        lines = []
        for start in range(0, len(data), layout.block_size):
            block = data[start : start + layout.block_size]
            repeated = block == previous and "v" not in options
            if not repeated:
                lines.append(address_format % (address + start) + layout.show(block))
            elif not starred:
                lines.append("*\n")
            previous, starred = block, repeated
        address += len(data)
        context.stdout.write("".join(lines))
    if opened and seen < skip:
        raise CommandError("cannot skip past end of combined input")
    if (opened or not inputs.status) and (last := address_format % address):
        context.stdout.write(last + "\n")
    return inputs.status


class _Layout:
    """One line for each type, with the items of different sizes lined up."""

    def __init__(self, context: Context, options: Parsed, indent: int) -> None:
        texts = [_SHORTHANDS.get(key, value) for key, value in options.ordered if key == "t" or key in _SHORTHANDS]
        self.types = [kind for text in texts or ["o2"] for kind in _types(text)]
        unit = max(kind.size for kind in self.types)
        self.block_size = natural(options.get("w") or "32", "invalid -w argument") if "w" in options else 16
        if self.block_size % unit or not self.block_size:
            context.error(f"warning: invalid width {self.block_size}; using {unit} instead")
            self.block_size = unit
        context.budget.charge(len(self.types) * STRING_COST * self.block_size)
        endian = options.get("endian") or "little"
        if endian not in ("big", "little"):
            raise CommandError(f"invalid argument '{endian}' for '--endian'; valid arguments are big, little")
        self.order = ">" if endian == "big" else "<"
        self.line_width = max((kind.width + 1) * self.block_size // kind.size for kind in self.types)
        self.joiner = "\n" + " " * indent
        self.rows = self._rows(self.block_size)

    def _rows(self, length: int) -> list[tuple[_Type, struct.Struct, str]]:
        """For each type, how to unpack a block of this length, and its line's template."""
        rows = []
        for kind in self.types:
            slots, items = self.block_size // kind.size, -(-length // kind.size)
            spare = self.line_width - kind.width * slots
            widths = [kind.width + spare * left // slots - spare * (left - 1) // slots for left in range(slots, 0, -1)]
            template = "".join([f"%{width}{kind.conversion}" for width in widths[:items]])
            if kind.with_text:
                template += " " * sum(widths[items:]) + "  >%s<"
            rows.append((kind, struct.Struct(f"{self.order}{items}{kind.code}"), template))
        return rows

    def show(self, block: bytes) -> str:
        lines = []
        for kind, items, template in self.rows if len(block) == self.block_size else self._rows(len(block)):
            values = items.unpack(block.ljust(items.size, b"\0"))
            if kind.spell:
                values = tuple(map(kind.spell, values))
            lines.append(template % ((*values, block.translate(DOTTED).decode()) if kind.with_text else values))
        return self.joiner.join(lines) + "\n"


def _types(text: str) -> list[_Type]:
    if not text or _TYPE.sub("", text):
        raise CommandError(f"invalid or unsupported type string '{text}'")
    return [_type(*parts) for parts in _TYPE.findall(text)]


@cache
def _type(character: str, integer: str, integer_size: str, real: str, real_size: str, text: str) -> _Type:
    if character:
        names = list(map(_named if character == "a" else _escaped, range(256)))
        return _Type(1, "B", 3, "s", names.__getitem__, bool(text))
    if real:
        size = _SIZES[real_size or "D"]
        code = "f" if size == 4 else "d"
        return _Type(size, code, 15 if size == 4 else 24, "s", lambda value: _shortest(value, code), bool(text))
    size = _SIZES[integer_size or "I"]
    code = "bhiq"[size.bit_length() - 1]
    if integer == "d":
        return _Type(size, code, len(str(-(256**size) // 2)), "d", None, bool(text))
    width = len(f"%{integer}" % (256**size - 1))
    return _Type(size, code.upper(), width, "d" if integer == "u" else f".{width}{integer}", None, bool(text))


def _named(byte: int) -> str:
    byte &= 127
    return _CONTROL_NAMES[3 * byte : 3 * byte + 3] or ("del" if byte == 127 else chr(byte))


def _escaped(byte: int) -> str:
    return "\\" + _ESCAPES[byte] if byte in _ESCAPES else chr(byte) if 32 <= byte < 127 else f"{byte:03o}"


def _shortest(value: float, code: str) -> str:
    """The fewest digits that read back as the same number."""
    if math.isnan(value):
        return "-nan" if math.copysign(1, value) < 0 else "nan"
    usual, smallest_normal = (6, 2.0**-126) if code == "f" else (15, 2.0**-1022)
    for digits in range(1 if abs(value) < smallest_normal else usual, 18):
        text = f"{value:.{digits}g}"
        if array(code, [float(text)])[0] == value:
            break
    return text
