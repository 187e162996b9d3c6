"""The operators of `${…}` that work on the value: trimming, replacing, slicing, changing case and quoting."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

from shell.costs import text_size
from shell.errors import ExpansionError
from shell.expand import arithmetic, declarations, parameters, prompts, references, words
from shell.expand.locales import characters
from shell.lazy_patterns import lazy_pattern
from shell.sharing.pacing import keep_pace
from shell.state.arrays import Array, IndexedArray
from shell.state.shell import State
from shell.streams import is_unknown
from shell.syntax.nodes import DoubleQuoted, Literal, Parameter, Quoted, Word
from shell.text import wildcards
from shell.text.cases import lower_case, swapped_case, upper_case
from shell.text.escapes import decode_ansi_c, decoding_cost
from shell.text.quoting import quoting_cost, single_quoted
from shell.text.single_bytes import join_characters
from shell.text.wildcards import Wildcard
from shell.unknown import UNKNOWN

if TYPE_CHECKING:
    from shell.expand.parameters import Expanded, Source

#: Expands an operator's operands, and gives what to apply to the value or to each element.
Operation: TypeAlias = Callable[[State], Callable[[str], str]]

_IN_REPLACEMENT = lazy_pattern(r"\\([\\&])|&")
#: bash takes `[^]]` for two characters when it looks for what to replace, and so finds nothing unless there is a `*`.
_NEVER_REPLACED = lazy_pattern(r"[^*\\\[]*+\[[!^]\][^*]*+")
_NO_WORD = Word([], "")
_LARGE_TEXT = 16 * 1024


def compile_wildcard(
    word: Word, *, folds_case: bool = False, always_extended: bool = False, is_operand: bool = False
) -> Callable[[State], Wildcard]:
    """`folds_case` is for the places where `nocasematch` applies."""
    keep_pace()
    pattern = words.compile_escaped(word, wildcards.escape)
    has_group = "(" in word.source and any(type(part) is Literal and "(" in part.text for part in word.parts)
    # Outside `${…}`, bash refuses to parse a written group without extglob. We do parse it, so it counts.
    extended = always_extended or (has_group and not is_operand)
    is_constant = isinstance(pattern, str) and pattern.isascii() and (extended or not has_group)
    constant = wildcards.wildcard(str(pattern), extended=extended) if is_constant else None

    def run(state: State) -> Wildcard:
        ignore_case = folds_case and "nocasematch" in state.options
        if constant is not None and not ignore_case:
            return constant
        text = characters(state, pattern if isinstance(pattern, str) else pattern(state))
        return wildcards.wildcard(text, ignore_case=ignore_case, extended=extended or "extglob" in state.options)

    return run


def compile_operator(node: Parameter, source: Source) -> Source:
    if node.operator == ":":
        return _slice(node, source)
    if node.operator in ("@a", "@A", "@K", "@k"):
        return _description(node, source)
    operation = _OPERATIONS[node.operator[0]](node)

    def run(state: State) -> Expanded:
        value = source(state)
        if type(value) is str:
            if len(value) > _LARGE_TEXT:
                state.budget.charge(text_size(value))
            return operation(state)(value) if value.isascii() else _by_characters(state, operation(state), value)
        if not isinstance(value, parameters.Many):
            return parameters.unset_value(state, node)
        apply, results = operation(state), type(value)()
        with state.budget.holding() as hold:
            for element in value:
                results.append(apply(element) if element.isascii() else _by_characters(state, apply, element))
                hold(text_size(results[-1]))
                if not len(results) % 256:
                    state.budget.checkpoint()
        return results

    return run


def _by_characters(state: State, apply: Callable[[str], str], text: str) -> str:
    if is_unknown(state.budget, text):
        return UNKNOWN
    seen = characters(state, text)
    return apply(text) if seen is text else join_characters(apply(seen))


def _trim(node: Parameter) -> Operation:
    pattern, longest = compile_wildcard(node.operands[0], is_operand=True), len(node.operator) == 2
    if node.operator[0] == "#":
        return lambda state: partial(pattern(state).without_prefix, state.budget, longest)
    return lambda state: partial(pattern(state).without_suffix, state.budget, longest)


def _escape_replacement(text: str) -> str:
    return text.replace("\\", "\\\\").replace("&", "\\&")


def _replace(node: Parameter) -> Operation:
    (searched, word, *_), where = (*node.operands, _NO_WORD), node.operator[1:]
    if where in ("#", "%"):  # The tilde of `${path/#~/$HOME}` does not start a word, and so stays.
        searched = Word([Quoted(""), *searched.parts], searched.source)
    pattern = compile_wildcard(searched, folds_case=True, is_operand=True)
    template = words.compile_escaped(word, _escape_replacement)

    def prepare_holding_pattern(state: State) -> Callable[[str], str]:
        """`${x/$a$b/$(f)}` keeps its pattern for as long as `f` runs."""
        with state.budget.holding() as hold:
            hold(2 * text_size((test := pattern(state)).pattern))
            return prepare(state, test)

    def prepare(state: State, test: Wildcard | None = None) -> Callable[[str], str]:
        test = test or pattern(state)
        text = template if isinstance(template, str) else template(state) if _expands_ampersand(state) else None
        replacement: wildcards.Replacement
        if text is not None and "&" not in text and "\\" not in text:
            replacement = text
        elif text is not None and _expands_ampersand(state):
            replacement = partial(_fill, state, text)
        else:
            replacement = words.compile_text(word)(state)
        if "]" in test.pattern and _NEVER_REPLACED.fullmatch(test.pattern):
            return str
        if where in ("", "/"):
            return partial(test.replace, state.budget, replacement, bool(where))
        return partial(test.replace_end, state.budget, replacement, where == "#")

    return prepare_holding_pattern if words.may_run_commands(word) else prepare


def _expands_ampersand(state: State) -> bool:
    return "patsub_replacement" in state.options


def _fill(state: State, template: str, matched: str) -> str:
    """An unquoted `&` in the replacement stands for what matched."""
    state.budget.charge(text_size(matched) * template.count("&"))
    return _IN_REPLACEMENT.sub(lambda match: match[1] or matched, template)


_CASES = {"^": upper_case, ",": lower_case, "~": swapped_case}


def _first_only(convert: Callable[[str], str]) -> Callable[[str], str]:
    return lambda text: convert(text[:1]) + text[1:]


def _change_case(node: Parameter) -> Operation:
    convert = _CASES[node.operator[0]]
    scope = _first_only if len(node.operator) == 1 else lambda convert: convert
    if not node.operands or not node.operands[0].parts:
        everywhere = scope(convert)
        return lambda _: everywhere
    pattern = compile_wildcard(node.operands[0], is_operand=True)
    is_quoted = any(isinstance(part, Quoted | DoubleQuoted) for part in node.operands[0].parts)

    def prepare(state: State) -> Callable[[str], str]:
        test, budget = pattern(state), state.budget
        if not test.pattern and not is_quoted:
            return scope(convert)
        return scope(lambda text: text.translate({ord(c): convert(c) for c in set(text) if test.matches(budget, c)}))

    return prepare


_TRANSFORMS = {
    "@Q": single_quoted,
    "@E": decode_ansi_c,
    "@U": _CASES["^"],
    "@L": _CASES[","],
    "@u": _first_only(_CASES["^"]),
}
_TRANSFORM_COSTS = {"@Q": quoting_cost, "@E": decoding_cost}


def _transform(node: Parameter) -> Operation:
    def prepare(state: State) -> Callable[[str], str]:
        if node.operator == "@P":
            return partial(prompts.expand_prompt, state)
        if node.operator not in _TRANSFORMS:
            raise ExpansionError(f"${{{node.name}{node.operator}}}: bad substitution", fatal=True)
        return partial(transform, state)

    def transform(state: State, text: str) -> str:
        if node.operator in _TRANSFORM_COSTS:
            state.budget.charge(_TRANSFORM_COSTS[node.operator](text))
        return _TRANSFORMS[node.operator](text)

    return prepare


_OPERATIONS = {"#": _trim, "%": _trim, "/": _replace, "@": _transform, **dict.fromkeys(_CASES, _change_case)}


def _description(node: Parameter, source: Source) -> Source:
    """`@a`, `@A`, `@K` and `@k`, which look at the variable as well as its value."""

    def run(state: State) -> Expanded:
        value, name = source(state), references.follow(state, node.name)[0]
        letters = declarations.attribute_letters(state, name)
        if node.operator != "@a" and value:
            state.budget.charge(sum(map(quoting_cost, [value] if isinstance(value, str) else value)))
        if not isinstance(value, parameters.Many):
            if value is None:
                parameters.unset_value(state, node)
            return _described(node.operator, name, letters, value)
        array, many = references.lookup(state, name), type(value)
        if node.subscript is None and node.operator == "@A":
            return many(["set", "--", *map(single_quoted, value)] if value else ())
        if not isinstance(array, Array) or node.operator == "@a":
            elements: Sequence[str | None] = [None] if isinstance(array, Array) and not array.assigned else value
            return many(_described(node.operator, name, letters, element) for element in elements)
        if node.operator == "@A":
            return many(declarations.declaration(state, name).split(" ", 2))
        if node.operator == "@k" or not array.items:
            return many(str(item) for pair in array.in_order().items() for item in pair)
        return declarations.key_value_pairs(array)

    return run


def _described(operator: str, name: str, letters: str, value: str | None) -> str:
    if operator == "@a":
        return letters
    quoted = "" if value is None else single_quoted(value)
    if operator != "@A":
        return quoted
    if not references.is_name(name) or not (letters or quoted):
        return ""
    return f"declare -{letters} " * bool(letters) + name + (quoted and f"={quoted}")


def _slice(node: Parameter, source: Source) -> Source:
    offset, *rest = map(arithmetic.compile_arithmetic, node.operands)
    length = rest[0] if rest else None

    kind = None if node.subscript is None else parameters.LISTS.get(node.subscript.source)

    def run(state: State) -> Expanded:
        if kind is not None and isinstance(array := references.lookup(state, node.name), IndexedArray):
            return kind(_indexed_slice(state, array, offset(state), None if length is None else length(state)))
        value = source(state)
        if value is None:
            return parameters.unset_value(state, node)
        start, count = offset(state), None if length is None else length(state)
        if isinstance(value, str):
            if value.isascii():
                return _substring(value, start, count)
            return _by_characters(state, lambda text: _substring(text, start, count), value)
        if node.subscript is None:
            value.insert(0, state.extras.script_name)
        elif not isinstance(references.lookup(state, node.name), Array):
            return type(value)(_substring(text, start, count) for text in value if abs(start) <= len(text))
        elif start > 0:
            start -= 1  # bash counts an associative array's elements from 1.
        if not -len(value) <= start <= len(value) - (node.subscript is not None):
            return type(value)()
        return type(value)(value[start:][: _element_count(count)])

    return run


def _indexed_slice(state: State, array: IndexedArray, start: int, count: int | None) -> list[str]:
    """In a sparse array a slice starts at the first index that is at least its offset."""
    if start < 0:
        start += array.end
    if not 0 <= start < array.end:
        return []
    # Taking a large array a few elements at a time must not cost its whole length each time.
    first = next(iter(array.in_order()))
    dense = array.end - first == len(array.items)
    indexes = range(max(first, start), array.end) if dense else [index for index in array.items if index >= start]
    values = list(map(array.items.__getitem__, indexes[: _element_count(count)]))
    state.budget.step(len(values if dense else array.items) // 512)
    return values


def _element_count(count: int | None) -> int | None:
    if count is not None and count < 0:
        raise ExpansionError(f"{count}: substring expression < 0")
    return count


def _substring(text: str, start: int, count: int | None) -> str:
    if start < 0:
        start += len(text)
    if not 0 <= start <= len(text):
        return ""
    if count is None:
        return text[start:]
    end = start + count if count >= 0 else len(text) + count
    if end < start:
        raise ExpansionError(f"{count}: substring expression < 0")
    return text[start:end]
