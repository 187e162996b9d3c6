"""The built-in functions on strings."""

import re
from collections.abc import Callable
from functools import partial
from itertools import islice

from shell.caches import parse_cache
from shell.commands.awk import nodes
from shell.commands.awk.assignments import place_of
from shell.commands.awk.compiler import Code, Compiler, Kind
from shell.commands.awk.csv import CSV
from shell.commands.awk.formatting import sprintf, template_for
from shell.commands.awk.library import MANY, builtin, special_form
from shell.commands.awk.runtime import FEW_PARTS, Runtime
from shell.commands.awk.splitting import Contents, Splitter, awk_pattern, splitter_for
from shell.commands.awk.trees import Tree, fixed_number, helper, mistake
from shell.commands.awk.values import LARGE, Array, Input, Scalar, fatal, to_integer, to_number
from shell.costs import AWK_ELEMENT_COST, text_size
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
_POSITIONS = list(map(str, range(1, 1024)))


@special_form("length", 0, 1)
def _length(compiler: Compiler, arguments: list[nodes.Expression]) -> Code:
    node = arguments[0] if arguments else nodes.RECORD
    if not isinstance(node, (nodes.Variable, nodes.Element)):
        return Code(Kind.COUNT, compiler.expression("len(X)", X=compiler.text(node)))
    measured = compiler.scalar_or_array(node)
    return Code(Kind.COUNT, compiler.expression("len(rt.text(X) if type(X) is float else X)", X=measured))


@helper
def _span(start: float, length: float = 1e18) -> slice:
    """gawk moves a start below 1 up to 1, and keeps the length."""
    if not length >= 1.0 or start > 1e18:
        return slice(0, 0)
    offset = start.__trunc__() - 1 if start >= 1.0 else 0
    return slice(offset, offset + length.__trunc__() if length < 1e18 else None)


@special_form("substr", 2, 3)
def _substr(compiler: Compiler, arguments: list[nodes.Expression]) -> Code:
    text, bounds = compiler.text(arguments[0]), [compiler.number(node) for node in arguments[1:]]
    fixed = [number for number in map(fixed_number, bounds) if number is not None]
    if len(fixed) < len(bounds):
        return compiler.kept(compiler.expression("TEXT[span(BOUNDS)]", TEXT=text, BOUNDS=bounds))
    span = _span(*fixed)
    return compiler.kept(compiler.expression("TEXT[START:STOP]", TEXT=text, START=span.start, STOP=span.stop))


@builtin("index", "text text", Kind.COUNT)
def _index(rt: Runtime, text: str, part: str) -> int:
    if len(text) > LARGE:
        rt.budget.checkpoint()
    return 1 + (_lower(rt, text).find(_lower(rt, part)) if rt.ignore_case else text.find(part))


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


helper(sprintf)


@special_form("sprintf", 0, MANY)
def _sprintf(compiler: Compiler, arguments: list[nodes.Expression]) -> Code:
    if not arguments:
        return Code(Kind.TEXT, compiler.failing("printf: no arguments"))
    first, *rest = arguments
    format = compiler.text(first)
    template = template_for(first.value) if isinstance(first, nodes.Constant) and isinstance(first.value, str) else None
    if template is None or not len(template.takes_text) == len(rest) <= FEW_PARTS:
        values = [compiler.value(node) for node in rest]
        return Code(Kind.TEXT, compiler.expression("str(sprintf(rt, FORMAT, [VALUES]))", FORMAT=format, VALUES=values))
    steps: list[Tree] = []
    values, finite = [], []
    for takes_text, node in zip(template.takes_text, rest, strict=True):
        values.append(compiler.pinned(compiler.text(node) if takes_text else compiler.number(node), steps))
        if not takes_text:
            finite.append(compiler.expression("X - X == 0.0", X=values[-1]))
    source = (
        "T if not rt.has_huge and FINITE and len(T := QUICK % (VALUES,)) < large else sprintf(rt, FORMAT, [VALUES])"
    )
    text = compiler.expression(source, FINITE=finite, QUICK=template.source, FORMAT=format, VALUES=values)
    return Code(Kind.TEXT, compiler.sequence(steps, text))


def _fill(rt: Runtime, array: Array, whole: str, texts: list[str], first: int = 1) -> None:
    """Make `array` hold these parts of `whole`, as input, from key `first` on."""
    rt.budget.charge(AWK_ELEMENT_COST * len(texts) + text_size(whole))
    keys = _POSITIONS if first == 1 and len(texts) <= len(_POSITIONS) else map(str, range(first, first + len(texts)))
    array.clear()
    array.update(zip(keys, map(Input, texts)))  # noqa: B905 (the keyword is slow)


@builtin("split", "text array separator? array?", Kind.NUMBER)
def _split(
    rt: Runtime, text: str, array: Array, separator: str | Pattern | None = None, between: Array | None = None
) -> float:
    if separator is None and rt.is_csv:
        return _split_with(rt, CSV, text, array, between)
    splitter = splitter_for(rt.text(rt.specials["FS"]) if separator is None else separator, rt.ignore_case)
    return _split_with(rt, splitter, text, array, between)


@builtin("patsplit", "text array pattern? array?", Kind.NUMBER)
def _patsplit(
    rt: Runtime, text: str, array: Array, pattern: Pattern | None = None, between: Array | None = None
) -> float:
    splitter = Contents(pattern or awk_pattern(rt.text(rt.specials["FPAT"]), rt.ignore_case))
    return _split_with(rt, splitter, text, array, between)


def _split_with(rt: Runtime, splitter: Splitter, text: str, array: Array, between: Array | None) -> float:
    if between is array:
        raise fatal("split: cannot use the same array for second and fourth args")
    _fill(rt, array, text, splitter.split(rt.budget, text))
    if between is not None:
        edges = [0, *(edge for span in splitter.held_spans(rt.budget, text) for edge in span), len(text)]
        _fill(rt, between, text, [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)], 0)
        for outer in ("0", str(len(array))):
            if not (between.get(outer) or (text and isinstance(splitter, Contents))):
                between.pop(outer, None)
    return float(len(array))


@builtin("match", "text pattern array?", Kind.NUMBER)
def _match(rt: Runtime, text: str, pattern: Pattern, groups: Array | None = None) -> float:
    match = pattern.search(rt.budget, text)
    start, end = (-1, -2) if match is None else match.span()
    rt.specials["RSTART"], rt.specials["RLENGTH"] = start + 1.0, float(end - start)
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


_parse_short_replacement = parse_cache(256)(_parse_replacement)


@helper
def _replacement_for(text: str, groups: int | None = None) -> str | Template:
    if "&" not in text and "\\" not in text:
        return text
    return (_parse_short_replacement if len(text) < LARGE else _parse_replacement)(text, groups)


def _substitution(count: int, compiler: Compiler, arguments: list[nodes.Expression]) -> Code:
    target = nodes.substituted(arguments)
    steps: list[Tree] = []
    pattern = compiler.pinned(compiler.pattern(arguments[0]), steps)
    written, replacement = arguments[1], compiler.text(arguments[1])
    if not isinstance(written, nodes.Constant) or _SUB_SYNTAX.search(str(written.value)):
        replacement = compiler.expression("replacement_for(TEXT)", TEXT=replacement)
    replacement = compiler.pinned(replacement, steps)
    result: Tree = compiler.temporary()
    if isinstance(target, nodes.Constant):
        old, put = compiler.code(target), result
    elif isinstance(target, (nodes.Variable, nodes.Field, nodes.Element)):
        place = place_of(compiler, target, steps)
        old, put = place.get(), place.put(compiler.kept(compiler.expression("str(RESULT[0])", RESULT=result)).tree)
    else:
        raise mistake("the third argument of sub and gsub must be a variable, an element or a field")
    tree = compiler.expression(
        "(RESULT := PATTERN.sub(budget, REPLACEMENT, TEXT, COUNT))[1] and (PUT is ... or RESULT[1])",
        RESULT=result,
        PATTERN=pattern,
        REPLACEMENT=replacement,
        TEXT=compiler.as_text(old),
        COUNT=count,
        PUT=put,
    )
    return Code(Kind.COUNT, compiler.sequence(steps, tree))


special_form("sub", 2, 3)(partial(_substitution, 1))
special_form("gsub", 2, 3)(partial(_substitution, 0))


@builtin("gensub", "pattern text value text?", Kind.TEXT)
def _gensub(rt: Runtime, pattern: Pattern, written: str, how: Scalar, text: str | None = None) -> str:
    text = rt.record() if text is None else text
    replacement = _replacement_for(written, pattern.groups)
    every = isinstance(how, str) and how.startswith(("g", "G"))
    which = 0 if every else max(1, to_integer(to_number(how)))
    if which <= 1:
        return str(pattern.sub(rt.budget, replacement, text, which)[0])
    template = (replacement,) if isinstance(replacement, str) else replacement
    chosen = islice(pattern.matches(rt.budget, text), which - 1, which)
    return substitute(rt.budget, partial(expand, rt.budget, template), text, chosen)[0]
