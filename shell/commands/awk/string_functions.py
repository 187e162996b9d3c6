"""The built-in functions on strings."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from shell.commands.awk import nodes
from shell.commands.awk.assignments import Place, place_of
from shell.commands.awk.compiler import Code, Compiler, Kind, as_text, failing, gathering, mistake, ungrouped
from shell.commands.awk.formatting import is_suspect, sprintf, template_for
from shell.commands.awk.library import MANY, builtin, special_form
from shell.commands.awk.runtime import ELEMENT_COST, FEW_PARTS, SLOTS, Runtime
from shell.commands.awk.splitting import Contents, Splitter, awk_pattern, splitter_for
from shell.commands.awk.values import LARGE, SMALL_INTEGERS, Array, Input, Scalar, fatal, to_integer, to_number
from shell.text.patterns import Pattern, Template, expand, substitute

_SUB_SYNTAX = re.compile(r"\\\\\\[&\\]|\\\\&|\\&|\\\\|&")
_SUB_MEANINGS: dict[str, Template] = {
    "&": (0,),
    r"\&": ("&",),
    r"\\&": ("\\", 0),
    r"\\\&": (r"\&",),
    "\\" * 4: ("\\" * 2,),
    "\\" * 2: ("\\" * 2,),
}
_GENSUB_SYNTAX = re.compile(r"\\.|&", re.DOTALL)
_MOST_REFERENCES = 10_000
_POSITIONS = list(SMALL_INTEGERS.values())[1:]


@special_form("length", 0, 1)
def _length(compiler: Compiler, arguments: list[nodes.Expression]) -> Code:
    node = arguments[0] if arguments else nodes.RECORD
    if not isinstance(node, (nodes.Variable, nodes.Element)):
        text = compiler.text(node)
        return Code(Kind.NUMBER, lambda rt: float(len(text(rt))))
    measured = compiler.scalar_or_array(node)
    return Code(Kind.NUMBER, lambda rt: float(len(rt.text(it) if type(it := measured(rt)) is float else it)))


@builtin("substr", "text number number?", Kind.TEXT)
def _substr(rt: Runtime, text: str, start: float, length: float = 1e18) -> str:
    """gawk moves a start below 1 up to 1, and keeps the length."""
    if not length >= 1 or start > 1e18:
        return ""
    offset = int(start) - 1 if start >= 1 else 0
    return text[offset : offset + int(length)] if length < 1e18 else text[offset:]


@builtin("index", "text text", Kind.NUMBER)
def _index(rt: Runtime, text: str, part: str) -> float:
    if len(text) > LARGE:
        rt.budget.checkpoint()
    return 1.0 + (_lower(rt, text).find(_lower(rt, part)) if rt.ignore_case else text.find(part))


@builtin("tolower", "text", Kind.TEXT)
def _lower(rt: Runtime, text: str) -> str:
    return text.lower() if text.isascii() else text.translate(_LOWER)


@builtin("toupper", "text", Kind.TEXT)
def _upper(rt: Runtime, text: str) -> str:
    return text.upper() if text.isascii() else text.translate(_UPPER)


class _CaseTable(dict[int, str]):
    """One character for another, as in C: "ß" does not become "SS"."""

    def __init__(self, convert: Callable[[str], str]) -> None:
        self.convert = convert

    def __missing__(self, code: int) -> str:
        converted = self.convert(chr(code))
        result = converted if len(converted) == 1 else chr(code)
        if code < 0x3000:
            self[code] = result
        return result


_LOWER, _UPPER = _CaseTable(str.lower), _CaseTable(str.upper)


@special_form("sprintf", 0, MANY)
def _sprintf(compiler: Compiler, arguments: list[nodes.Expression]) -> Code:
    if not arguments:
        return Code(Kind.TEXT, failing("printf: no arguments"))
    first, *rest = arguments
    format = first.value if isinstance(first, nodes.Constant) and isinstance(first.value, str) else None
    template = None if format is None else template_for(format)
    if format is None or template is None or len(template.takes_text) != len(rest):
        format_of, values = as_text(compiler.code(first)), [compiler.value(node) for node in rest]
        return Code(Kind.TEXT, lambda rt: str(sprintf(rt, format_of(rt), [value(rt) for value in values])))
    source = template.source
    gather = gathering(
        [(compiler.text if text else compiler.number)(it) for text, it in zip(template.takes_text, rest, strict=True)]
    )

    def render(rt: Runtime) -> str:
        values: tuple[Any, ...] = tuple(gather(rt))
        if not rt.has_huge and len(values) <= FEW_PARTS:
            try:
                if len(text := source % values) < LARGE and not is_suspect(text):
                    return text
            except (OverflowError, ValueError):
                pass  # `%d` met a number that is not finite.
        return sprintf(rt, format, values)

    return Code(Kind.TEXT, render)


def fill(rt: Runtime, array: Array, texts: list[str], first: int = 1) -> None:
    """Make `array` hold these, as input, from key `first` on."""
    rt.budget.charge(ELEMENT_COST * len(texts) + sum(map(len, texts)))
    keys = _POSITIONS if first == 1 and len(texts) <= len(_POSITIONS) else map(str, range(first, first + len(texts)))
    array.clear()
    array.update(zip(keys, map(Input, texts), strict=False))


@builtin("split", "text array separator? array?", Kind.NUMBER)
def _split(
    rt: Runtime, text: str, array: Array, separator: str | Pattern | None = None, between: Array | None = None
) -> float:
    splitter = splitter_for(rt.text(rt.cells[SLOTS["FS"]]) if separator is None else separator, rt.ignore_case)
    return _split_with(rt, splitter, text, array, between)


@builtin("patsplit", "text array pattern? array?", Kind.NUMBER)
def _patsplit(
    rt: Runtime, text: str, array: Array, pattern: Pattern | None = None, between: Array | None = None
) -> float:
    splitter = Contents(pattern or awk_pattern(rt.text(rt.cells[SLOTS["FPAT"]]), rt.ignore_case))
    return _split_with(rt, splitter, text, array, between)


def _split_with(rt: Runtime, splitter: Splitter, text: str, array: Array, between: Array | None) -> float:
    if between is array:
        raise fatal("split: cannot use the same array for second and fourth args")
    fill(rt, array, splitter.split(rt.budget, text))
    if between is not None:
        edges = [0, *(edge for span in splitter.held_spans(rt.budget, text) for edge in span), len(text)]
        fill(rt, between, [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)], 0)
        for outer in ("0", str(len(array))):
            if not (between.get(outer) or (text and isinstance(splitter, Contents))):
                between.pop(outer, None)
    return float(len(array))


@builtin("match", "text pattern array?", Kind.NUMBER)
def _match(rt: Runtime, text: str, pattern: Pattern, groups: Array | None = None) -> float:
    match = pattern.search(rt.budget, text)
    start, end = (-1, -2) if match is None else match.span()
    rt.cells[SLOTS["RSTART"]], rt.cells[SLOTS["RLENGTH"]] = start + 1.0, float(end - start)
    if groups is not None:
        groups.clear()
    if groups is not None and match is not None:
        for number in range(pattern.groups + 1):
            if (found := match[number]) is not None:
                rt.store(groups, str(number), Input(found))
                rt.store(groups, f"{number}{rt.subsep}start", match.start(number) + 1.0)
                rt.store(groups, f"{number}{rt.subsep}length", float(len(found)))
    return start + 1.0


def _parse_replacement(text: str, groups: int | None) -> Template:
    """The replacement of `sub`; or, given the number of groups, that of `gensub`."""
    parts: list[str | int] = []
    position = 0
    for special in (_SUB_SYNTAX if groups is None else _GENSUB_SYNTAX).finditer(text):
        parts.append(text[position : special.start()])
        position, last = special.end(), special[0][-1]
        if groups is None or special[0] == "&":
            parts += _SUB_MEANINGS[special[0]]
        else:
            parts.append(last if last not in "0123456789" else int(last) if int(last) <= groups else "")
        if len(parts) > 2 * _MOST_REFERENCES:
            raise fatal(f"a replacement can have at most {_MOST_REFERENCES} references and escapes")
    return (*parts, text[position:])


_parse_short_replacement = lru_cache(256)(_parse_replacement)


def replacement_for(text: str, groups: int | None = None) -> str | Template:
    if "&" not in text and "\\" not in text:
        return text
    return (_parse_short_replacement if len(text) < LARGE else _parse_replacement)(text, groups)


def _substitution(count: int, compiler: Compiler, arguments: list[nodes.Expression]) -> Code:
    pattern_of, replacement_of = compiler.pattern(arguments[0]), compiler.text(arguments[1])
    target = ungrouped(arguments[2]) if len(arguments) > 2 else nodes.RECORD
    if isinstance(target, nodes.Constant):
        locate, get, put = Place(compiler.value(target), lambda rt, value: value, lambda rt, old, new: None)
    elif isinstance(target, (nodes.Variable, nodes.Field, nodes.Element)):
        locate, get, put = place_of(compiler, target)
    else:
        raise mistake("the third argument of sub and gsub must be a variable, an element or a field")

    def replace(rt: Runtime) -> float:
        pattern, replacement, found = pattern_of(rt), replacement_for(replacement_of(rt)), locate(rt)
        text, replaced = pattern.sub(rt.budget, replacement, rt.text(get(rt, found)), count)
        if replaced:
            put(rt, found, str(text) if len(text) < LARGE else rt.keep(str(text)))
        return float(replaced)

    return Code(Kind.NUMBER, replace)


special_form("sub", 2, 3)(partial(_substitution, 1))
special_form("gsub", 2, 3)(partial(_substitution, 0))


@builtin("gensub", "pattern text value text?", Kind.TEXT)
def _gensub(rt: Runtime, pattern: Pattern, written: str, how: Scalar, text: str | None = None) -> str:
    text = rt.record() if text is None else text
    replacement = replacement_for(written, pattern.groups)
    every = isinstance(how, str) and how.startswith(("g", "G"))
    which = 0 if every else max(1, to_integer(to_number(how)))
    if which <= 1:
        return str(pattern.sub(rt.budget, replacement, text, which)[0])
    template = (replacement,) if isinstance(replacement, str) else replacement
    chosen = islice(pattern.matches(rt.budget, text), which - 1, which)
    return substitute(rt.budget, partial(expand, rt.budget, template), text, chosen)[0]
