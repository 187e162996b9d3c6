"""The operators of `${…}` that work on the value: trimming, replacing, slicing, changing case and quoting."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

from shell.errors import ExpansionError
from shell.expand import arithmetic, declarations, parameters, references, words
from shell.state.arrays import Array, IndexedArray
from shell.state.shell import State
from shell.syntax.nodes import Literal, Parameter, Word
from shell.text import wildcards
from shell.text.escapes import decode_ansi_c
from shell.text.quoting import single_quoted
from shell.text.wildcards import Wildcard

if TYPE_CHECKING:
    from shell.expand.parameters import Expanded, Source

#: Expands an operator's operands, and gives what to apply to the value or to each element.
Operation: TypeAlias = Callable[[State], Callable[[str], str]]

_IN_REPLACEMENT = re.compile(r"\\([\\&])|&")
_NO_WORD = Word([], "")
_LARGE_TEXT = 16 * 1024


def compile_wildcard(
    word: Word, *, folds_case: bool = False, always_extended: bool = False
) -> Callable[[State], Wildcard]:
    """`folds_case` is for the places where `nocasematch` applies."""
    pattern = words.compile_escaped(word, wildcards.escape)
    # bash refuses to parse a written group without extglob. We do parse it, so it counts.
    extended = always_extended or (
        "(" in word.source and any(type(part) is Literal and "(" in part.text for part in word.parts)
    )
    constant = wildcards.wildcard(pattern, extended=extended) if isinstance(pattern, str) else None

    def run(state: State) -> Wildcard:
        ignore_case = folds_case and "nocasematch" in state.options
        if constant is not None and not ignore_case:
            return constant
        text = pattern if isinstance(pattern, str) else pattern(state)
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
                state.budget.charge(len(value))
            return operation(state)(value)
        if not isinstance(value, parameters.Many):
            return parameters.unset_value(state, node)
        apply, results = operation(state), type(value)()
        with state.budget.holding() as hold:
            for element in value:
                results.append(apply(element))
                hold(len(results[-1]) + 56)
                if not len(results) % 256:
                    state.budget.checkpoint()
        return results

    return run


def _trim(node: Parameter) -> Operation:
    pattern, longest = compile_wildcard(node.operands[0]), len(node.operator) == 2
    if node.operator[0] == "#":
        return lambda state: partial(pattern(state).without_prefix, state.budget, longest)
    return lambda state: partial(pattern(state).without_suffix, state.budget, longest)


def _escape_replacement(text: str) -> str:
    return text.replace("\\", "\\\\").replace("&", "\\&")


def _replace(node: Parameter) -> Operation:
    pattern = compile_wildcard(node.operands[0], folds_case=True)
    template = words.compile_escaped((*node.operands, _NO_WORD)[1], _escape_replacement)
    where = node.operator[1:]

    def prepare(state: State) -> Callable[[str], str]:
        test = pattern(state)
        replacement: str | Callable[[str], str] = template if isinstance(template, str) else template(state)
        if isinstance(replacement, str) and ("&" in replacement or "\\" in replacement):
            replacement = partial(_fill, state, replacement)
        if where in ("", "/"):
            return partial(test.replace, state.budget, replacement, bool(where))
        return partial(test.replace_end, state.budget, replacement, where == "#")

    return prepare


def _fill(state: State, template: str, matched: str) -> str:
    """An unquoted `&` in the replacement stands for what matched."""
    ampersand = matched if "patsub_replacement" in state.options else "&"
    state.budget.charge(len(ampersand) * template.count("&"))
    return _IN_REPLACEMENT.sub(lambda match: match[1] or ampersand, template)


def _one_for_one(convert: Callable[[str], str]) -> Callable[[str], str]:
    """As the C library does, keep a character whose other case is longer, such as `ß`."""

    def run(text: str) -> str:
        if text.isascii():
            return convert(text)
        return text.translate({ord(char): new for char in set(text) if len(new := convert(char)) == 1})

    return run


_CASES = {"^": _one_for_one(str.upper), ",": _one_for_one(str.lower), "~": _one_for_one(str.swapcase)}


def _first_only(convert: Callable[[str], str]) -> Callable[[str], str]:
    return lambda text: convert(text[:1]) + text[1:]


def _change_case(node: Parameter) -> Operation:
    convert = _CASES[node.operator[0]]
    scope = _first_only if len(node.operator) == 1 else lambda convert: convert
    if not node.operands or not node.operands[0].parts:
        everywhere = scope(convert)
        return lambda _: everywhere
    pattern = compile_wildcard(node.operands[0])

    def prepare(state: State) -> Callable[[str], str]:
        test, budget = pattern(state), state.budget
        return scope(lambda text: text.translate({ord(c): convert(c) for c in set(text) if test.matches(budget, c)}))

    return prepare


_TRANSFORMS = {
    "@Q": single_quoted,
    "@E": decode_ansi_c,
    "@U": _CASES["^"],
    "@L": _CASES[","],
    "@u": _first_only(_CASES["^"]),
}


def _transform(node: Parameter) -> Operation:
    def prepare(state: State) -> Callable[[str], str]:
        if node.operator == "@P":
            return partial(_prompt, state)
        if node.operator not in _TRANSFORMS:
            raise ExpansionError(f"${{{node.name}{node.operator}}}: bad substitution", fatal=True)
        return _TRANSFORMS[node.operator]

    return prepare


def _prompt(state: State, text: str) -> str:
    if escape := re.search(r"\\[!#@ADHTVW\[\]adehjlstuvw]", text):
        raise ExpansionError(f"${{…@P}}: the prompt escape {escape[0]} is not supported")
    return words.expand_prompt(state, text.replace("\\n", "\n"))


_OPERATIONS = {"#": _trim, "%": _trim, "/": _replace, "@": _transform, **dict.fromkeys(_CASES, _change_case)}


def _description(node: Parameter, source: Source) -> Source:
    """`@a`, `@A`, `@K` and `@k`, which look at the variable as well as its value."""

    def run(state: State) -> Expanded:
        value, name = source(state), references.follow(state, node.name)[0]
        letters = declarations.attribute_letters(state, name)
        if value is None and not letters:
            return parameters.unset_value(state, node)
        if node.operator == "@a":
            return type(value)([letters] * len(value)) if isinstance(value, parameters.Many) else letters
        array = references.lookup(state, name)
        if not isinstance(value, parameters.Many):
            if node.operator != "@A":
                return "" if value is None else single_quoted(value)
            return f"declare -{letters} " * bool(letters) + name + ("" if value is None else f"={single_quoted(value)}")
        if not isinstance(array, Array):
            return type(value)(["set", "--"] * (node.operator == "@A" and bool(value)) + [*map(single_quoted, value)])
        if node.operator == "@k":
            return type(value)(str(item) for pair in array.in_order().items() for item in pair)
        return declarations.declaration(state, name) if node.operator == "@A" else declarations.key_value_pairs(array)

    return run


def _slice(node: Parameter, source: Source) -> Source:
    offset, *rest = map(arithmetic.compile_arithmetic, node.operands)
    length = rest[0] if rest else None

    def run(state: State) -> Expanded:
        value = source(state)
        if value is None:
            return parameters.unset_value(state, node)
        start, count = offset(state), None if length is None else length(state)
        if isinstance(value, str):
            return _substring(value, start, count)
        if node.subscript is None:
            value.insert(0, state.extras.script_name)
        elif isinstance(array := references.lookup(state, node.name), IndexedArray):
            start = _position_of_index(array, start)
        elif not isinstance(array, Array):
            return type(value)(filter(None, [_substring(text, start, count) for text in value]))
        elif start > 0:
            start -= 1  # bash counts an associative array's elements from 1.
        if not -len(value) <= start <= len(value) - (node.subscript is not None):
            return type(value)()
        if count is not None and count < 0:
            raise ExpansionError(f"{count}: substring expression < 0")
        return type(value)(value[start:][:count])

    return run


def _position_of_index(array: IndexedArray, index: int) -> int:
    """In a sparse array a slice starts at the first index that is at least its offset."""
    if index < 0:
        index += array.end
    if index < 0:
        return len(array.items)
    return index if array.end == len(array.items) else sum(key < index for key in array.items)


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
