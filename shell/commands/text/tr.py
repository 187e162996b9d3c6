"""tr. Like GNU's, it works on bytes."""

import re
import string
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from shell.commands.helpers.filters import at_most, byte_chunks, narrow, natural, remembered, write_bytes
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options

_OPTIONS = Options("c|C|complement d|delete s|squeeze-repeats t|truncate-set1", permute=False)
_ALL = bytes(range(256))
_CLASSES = {
    name: bytes(sorted(members.encode()))
    for name, members in {
        "alnum": string.ascii_letters + string.digits,
        "alpha": string.ascii_letters,
        "blank": " \t",
        "cntrl": _ALL[:32].decode() + "\x7f",
        "digit": string.digits,
        "graph": _ALL[33:127].decode(),
        "lower": string.ascii_lowercase,
        "print": _ALL[32:127].decode(),
        "punct": string.punctuation,
        "space": string.whitespace,
        "upper": string.ascii_uppercase,
        "xdigit": string.hexdigits,
    }.items()
}
_ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_CHARACTER = r"(?:\\[0-3][0-7][0-7]|\\[0-7][0-7]?+|\\.|.)"
_ITEM = re.compile(
    rf"\[(?P<repeated>(?>{_CHARACTER}))\*(?P<times>[0-9]*)]"
    r"|\[:(?P<name>.{0,40}?):]"
    rf"|\[=(?P<equivalent>{_CHARACTER})=]"
    rf"|(?P<low>(?>{_CHARACTER}))(?:-(?P<high>{_CHARACTER}))?",
    re.DOTALL,
)
_MAX_SET = 1 << 20


class _Item(NamedTuple):
    members: bytes
    #: The name in `[:name:]`, or "=" for `[=c=]`.
    class_name: str = ""
    #: Whether it is `[c*]`, which stretches the second set to the length of the first.
    fills: bool = False


class _Plan(NamedTuple):
    table: bytes | None
    deleted: bytes
    squeezed: bytes


def run_tr(context: Context, args: list[str]) -> int:
    plan = _plan(args)
    chunks: Iterable[bytes]
    chunks = (chunk.translate(plan.table, plan.deleted) for chunk in byte_chunks(context.budget, context.stdin))
    write_bytes(context.stdout, _squeezed(chunks, plan.squeezed) if plan.squeezed else chunks)
    return 0


@remembered
def _plan(args: Sequence[str]) -> _Plan:
    options = _OPTIONS.parse(args)
    deleting, squeezing = "d" in options, "s" in options
    operands = at_most(1 if deleting and not squeezing else 2, options.operands)
    if len(operands) < (2 if deleting == squeezing else 1):
        raise CommandError(f"missing operand after ‘{operands[0]}’" if operands else "missing operand")
    first, *rest = [_items(operand) for operand in operands]
    if any(item.fills for item in first):
        raise CommandError("the [c*] repeat construct may not appear in string1")
    source = _members(first)
    if "c" in options:
        source = _ALL.translate(None, source)
    if not rest:
        return _Plan(None, source, b"") if deleting else _Plan(None, b"", source)
    if deleting:
        if any(item.fills for item in rest[0]):
            raise CommandError("the [c*] construct may appear in string2 only when translating")
        return _Plan(None, source, _members(rest[0]))
    second = _filled(rest[0], len(source))
    target = _members(second)
    _check_classes(first, second, len(source), "c" in options)
    if len(target) < len(source) and "t" not in options:
        if not target:
            raise CommandError("when not truncating set1, string2 must be non-empty")
        if second[-1].class_name:
            raise CommandError("when string1 is longer than string2, the latter must not end with a character class")
        target = target.ljust(len(source), target[-1:])
    table = bytes.maketrans(source[: len(target)], target[: len(source)])
    return _Plan(table, b"", bytes(set(target)) if squeezing else b"")


def _items(text: str) -> list[_Item]:
    items, length = [], 0
    for found in _ITEM.finditer(narrow(text)):
        items.append(_item(found))
        length += len(items[-1].members)
        if length > _MAX_SET or len(items) > 4096:
            raise CommandError("too many characters in set")
    return items


def _item(found: re.Match[str]) -> _Item:
    if found["repeated"]:
        digits = found["times"]
        if digits.startswith("0") and digits.strip("01234567"):
            raise CommandError(f"invalid repeat count ‘{digits}’ in [c*n] construct")
        times = int(digits, 8) if digits.startswith("0") else natural(digits or "0", "invalid repeat count")
        return _Item(bytes([_byte(found["repeated"])]) * min(times or 1, _MAX_SET + 1), fills=not times)
    if (name := found["name"]) is not None:
        if name not in _CLASSES:
            raise CommandError(f"invalid character class ‘{name}’")
        return _Item(_CLASSES[name], name)
    low = _byte(found["equivalent"] or found["low"])
    high = _byte(found["high"]) if found["high"] else low
    if high < low:
        raise CommandError(f"range-endpoints of '{found[0]}' are in reverse collating sequence order")
    return _Item(_ALL[low : high + 1], "=" if found["equivalent"] else "")


def _byte(character: str) -> int:
    escaped = character[1:]
    if not escaped:
        return ord(character)
    return int(escaped, 8) if escaped[0] in string.octdigits else ord(_ESCAPES.get(escaped, escaped))


def _members(items: Iterable[_Item]) -> bytes:
    return b"".join(item.members for item in items)


def _filled(items: list[_Item], length: int) -> list[_Item]:
    if sum(item.fills for item in items) > 1:
        raise CommandError("only one [c*] repeat construct may appear in string2")
    missing = length - len(_members(items)) + 1
    return [_Item(item.members * missing) if item.fills else item for item in items]


def _check_classes(first: list[_Item], second: list[_Item], length: int, complement: bool) -> None:
    if any(item.class_name not in ("", "upper", "lower") for item in second):
        raise CommandError(
            "when translating, the only character classes that may appear in string2 are upper and lower"
        )
    if complement:
        if any(item.class_name in _CLASSES for item in first) and len(set(_members(second))) > 1:
            raise CommandError("with complemented character classes, string2 must map all characters to one")
    elif {start for start in _case_class_starts(second) if start <= length} - set(_case_class_starts(first)):
        raise CommandError("misaligned [:upper:] and/or [:lower:] construct")


def _case_class_starts(items: list[_Item]) -> Iterator[int]:
    position = 0
    for item in items:
        if item.class_name in ("upper", "lower"):
            yield position
        position += len(item.members)


def _squeezed(chunks: Iterable[bytes], members: bytes) -> Iterator[bytes]:
    previous = b""
    for chunk in chunks:
        data = previous + chunk
        for member in members:
            if member in data:
                single = bytes([member])
                # Each pass halves every run, and is far quicker than a regular expression.
                while len(shorter := data.replace(single * 2, single)) < len(data):
                    data = shorter
        yield data[len(previous) :]
        previous = data[-1:]
