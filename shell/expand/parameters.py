"""Parameter expansion: finding the value that `${…}` names, and handing it on as text or as pieces."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

from shell.costs import STRING_COST
from shell.errors import ExpansionError
from shell.expand import arithmetic, declarations, operators, references, subscripts, words
from shell.expand.locales import characters
from shell.expand.splitting import Kind, Piece, current_ifs
from shell.expand.tildes import with_tildes
from shell.state.arrays import Array
from shell.state.shell import State
from shell.state.special import COMPUTED, option_letters
from shell.state.variables import NAMEREF, NameRef
from shell.streams import is_unknown
from shell.syntax import nodes
from shell.syntax.nodes import Parameter
from shell.unknown import UNKNOWN

if TYPE_CHECKING:
    from shell.expand.words import Fields, Pieces, Text


class Many(list[str]):
    """The value of `$@` or `${a[@]}`."""

    __slots__ = ()


class Starred(Many):
    """The value of `$*` or `${a[*]}`, which double quotes join into one field."""

    __slots__ = ()


#: None is unset. After an operator in `GIVES_OPERAND`, it means "the operand, in place of the value".
Expanded: TypeAlias = str | Many | None
Source: TypeAlias = Callable[[State], Expanded]

GIVES_OPERAND = frozenset({"-", ":-", "+", ":+"})
_ALLOWS_UNSET = GIVES_OPERAND | {"=", ":=", "?", ":?"}
LISTS = {"@": Many, "*": Starred}
_SPECIAL: dict[str, Source] = {
    "?": lambda state: str(state.status),
    "#": lambda state: str(len(state.positional)),
    "$": lambda state: str(state.extras.shell_pid),
    "!": lambda state: None if state.extras.last_job_pid is None else str(state.extras.last_job_pid),
    "-": option_letters,
    "@": lambda state: Many(state.positional),
    "*": lambda state: Starred(state.positional),
}


def list_sign(node: Parameter) -> str | None:
    """The `@` or `*` of a parameter that names a whole list."""
    sign = node.name if node.subscript is None else node.subscript.source
    return sign if sign in LISTS else None


def may_be_many(node: Parameter) -> bool:
    return node.prefix == "!" or (node.prefix != "#" and list_sign(node) is not None)


def is_whole_list(node: Parameter) -> bool:
    return list_sign(node) == "@" and not node.prefix and node.operator not in _ALLOWS_UNSET


def operand_parts(node: Parameter, quoted: bool) -> list[nodes.Part]:
    word = node.operands[0]
    return with_tildes(word.parts) if not quoted and "~" in word.source else word.parts


def joined(state: State, values: Many) -> str:
    if state.budget.has_large_data:
        state.budget.charge_join(values)
    return (current_ifs(state)[:1] if type(values) is Starred else " ").join(values)


def compile_text(node: Parameter, quoted: bool) -> Text:
    if not node.operator and not node.prefix and node.subscript is None:
        if references.is_name(node.name):
            return _variable_text(node.name)
        if node.name.isdigit() and len(node.name) < 9 and int(node.name):
            return _positional_text(int(node.name))
    source = _compile(node, quoted)
    operand = (
        words.compile_parts(operand_parts(node, quoted), quoted=quoted) if node.operator in GIVES_OPERAND else None
    )

    def text(state: State) -> str:
        value = source(state)
        if type(value) is str:
            return value
        if isinstance(value, Many):
            return joined(state, value)
        return "" if operand is None else operand(state)

    return text


def _variable_text(name: str) -> Text:
    def text(state: State) -> str:
        value = state.variables.values.get(name)
        if type(value) is str:
            return value
        if type(value) is int:
            return f"{value}"
        found = references.scalar(state, name)
        return _unset(state, name) if found is None else found

    return text


def _positional_text(number: int) -> Text:
    def text(state: State) -> str:
        try:
            return state.positional[number - 1]
        except IndexError:
            return _unset(state, f"${number}")

    return text


def _unset(state: State, shown: str, *, fatal: bool = True) -> str:
    if "nounset" in state.options:
        raise ExpansionError(f"{shown}: unbound variable", fatal=fatal)
    return ""


def compile_quoted_list(node: Parameter) -> Fields:
    """`"$@"` or `"${a[@]}"` as a whole word."""
    source = _compile(node, quoted=True)

    def add(state: State, fields: list[str]) -> None:
        value = source(state)
        fields += value if isinstance(value, Many) else [value or ""]

    return add


def compile_pieces(node: Parameter, quoted: bool) -> Pieces:
    source = _compile(node, quoted)
    operand = None
    if node.operator in GIVES_OPERAND:
        operand = words.compile_pieces(operand_parts(node, quoted), quoted=quoted, literal=Kind.SPLIT)
    kind = Kind.QUOTED if quoted else Kind.SPLIT
    starred_keys = node.prefix == "!" and list_sign(node) == "*" and not quoted

    def add(state: State, pieces: list[Piece]) -> bool:
        value = source(state)
        if value is None:
            if operand is not None:
                operand(state, pieces)
            return False
        if isinstance(value, Many):
            # Unquoted, the elements are joined and split again, which keeps empty ones unless IFS starts with a blank.
            separator = current_ifs(state)[:1]
            if type(value) is Starred if quoted else separator.strip():
                state.budget.charge_join(value)
                value = separator.join(value)
            elif starred_keys and not separator:
                value = " ".join(value)
            else:
                state.budget.charge(STRING_COST * len(value))
                for index, element in enumerate(value):
                    pieces += [(Kind.BREAK, " "), (kind, element)] if index else [(kind, element)]
                return True
        if value:
            pieces.append((kind, value))
        return False

    return add


def _compile(node: Parameter, quoted: bool) -> Source:
    if node.prefix == "#":
        return _length(node)
    if node.prefix == "!":
        if node.operator in LISTS:
            return _names_starting(node.name, LISTS[node.operator])
        if node.subscript is None or list_sign(node) is None or node.operator:
            return _indirect(node, quoted)
        return _keys(node.name, LISTS[node.subscript.source])
    return _with_operator(node, _source(node), quoted)


def _with_operator(node: Parameter, source: Source, quoted: bool) -> Source:
    if node.operator in _ALLOWS_UNSET:
        return _with_default(node, source, quoted)
    if node.operator:
        return operators.compile_operator(node, source)
    return lambda state: unset_value(state, node) if (value := source(state)) is None else value


def unset_value(state: State, node: Parameter) -> str:
    """The empty string, unless `set -u` forbids it."""
    return _unset(state, _shown(node))


def _shown(node: Parameter) -> str:
    if node.subscript is not None:
        return f"{node.name}[{node.subscript.source}]"
    return node.name if references.is_name(node.name) else f"${node.name}"


def _source(node: Parameter) -> Source:
    name = node.name
    if node.subscript is not None:
        if node.subscript.source in LISTS:
            return _elements(name, LISTS[node.subscript.source])
        subscript, is_length = subscripts.compile_subscript(node.subscript), node.prefix == "#"
        return lambda state: references.element(state, name, subscript, strict=is_length)
    if name in _SPECIAL:
        return _SPECIAL[name]
    if name.isdigit():
        index = int(name[-18:]) - 1
        if index < 0:
            return lambda state: state.extras.script_name
        return lambda state: state.positional[index] if index < len(state.positional) else None

    def variable(state: State) -> Expanded:
        value = state.variables.values.get(name)
        return value if type(value) is str else references.scalar(state, name)

    return variable


def _elements(name: str, kind: type[Many]) -> Source:
    def elements(state: State) -> Many:
        value = references.lookup(state, name)
        if isinstance(value, Array):
            state.budget.step(len(value.items) // 1024)
            return kind(value.in_order().values())
        return kind(() if value is None or references.follow(state, name)[1] else (str(value),))

    return elements


def _keys(name: str, kind: type[Many]) -> Source:
    def keys(state: State) -> Many:
        value = references.lookup(state, name)
        if isinstance(value, Array):
            state.budget.step(len(value.items) // 256)
            return kind(map(str, value.in_order()))
        return kind(() if value is None else ("0",))

    return keys


def _names_starting(prefix: str, kind: type[Many]) -> Source:
    def names(state: State) -> Expanded:
        candidates = [name for name in {*state.variables.values, *COMPUTED} if name.startswith(prefix)]
        found = kind(sorted(name for name in candidates if declarations.has_value(state, name)))
        return joined(state, found) if kind is Starred else found

    return names


def _length(node: Parameter) -> Source:
    name = node.name
    if list_sign(node) is None:
        source = _source(node)

        def length(state: State) -> str:
            value = source(state)
            if type(value) is str:
                if value.isascii():
                    return str(len(value))
                return UNKNOWN if is_unknown(state.budget, value) else str(len(characters(state, value)))
            if node.subscript is None:
                unset_value(state, node)
            elif references.lookup(state, name) is None:
                _unset(state, name, fatal=False)
            return "0"

        return length
    if node.subscript is None:
        return _SPECIAL["#"]

    def count(state: State) -> str:
        value = references.lookup(state, name)
        if isinstance(value, Array) and value.assigned:
            return str(len(value.items))
        return "1" if isinstance(value, str | int) else _unset(state, name, fatal=False) or "0"

    return count


def _indirect(node: Parameter, quoted: bool) -> Source:
    pointer = _source(node)

    def run(state: State) -> Expanded:
        if isinstance(state.variables.values.get(node.name), NameRef) and node.subscript is None:
            name, subscript = references.follow(state, node.name)
            shown = name if subscript is None else f"{name}[{subscript}]"
            return _with_operator(node, lambda _: shown, quoted)(state)
        target = pointer(state)
        if target is None or target == []:
            if references.is_name(node.name) and not _can_point(state, node.name):
                raise ExpansionError(f"{node.name}: invalid indirect expansion")
            target = "9" * 18  # A parameter that is never set.
        text = joined(state, target) if isinstance(target, Many) else target
        is_parameter = text in _SPECIAL or (text.isdigit() and text.isascii())
        name, subscript = (text, None) if is_parameter else references.split_reference(text) or ("", None)
        if not name:
            raise ExpansionError(f"{text[:200]}: invalid variable name")
        key = None if subscript is None else subscripts.parse_subscript(state, subscript)
        direct = replace(node, name=name, subscript=key, prefix="")
        if quoted and list_sign(direct) and node.operator in _ALLOWS_UNSET:  # Here a list of empty strings is not null.
            direct.operator = node.operator[-1]
        source = _compile(direct, quoted)
        return source(state) if key is None else arithmetic.one_variable_deeper(state, source, node.name)

    return run


def _can_point(state: State, name: str) -> bool:
    """Whether a variable without a value is at least declared."""
    return declarations.is_declared(state, name) and not state.variables.attributes.get(name, 0) & NAMEREF


def _with_default(node: Parameter, source: Source, quoted: bool) -> Source:
    null_counts, action = node.operator[0] == ":", node.operator[-1]
    fallback = _fallback(node, quoted) if action in "=?" else None

    def run(state: State) -> Expanded:
        value = source(state)
        if isinstance(value, Many):
            separator = joined(state, type(value)(("", ""))) if quoted else " "
            missing = not value or (null_counts and not any(value) and (len(value) == 1 or not separator))
        else:
            missing = not value if null_counts else value is None
        if action == "+":
            return (value or "" if value != [] else value) if missing else None
        if missing:
            return None if fallback is None else fallback(state)
        return value

    return run


def _fallback(node: Parameter, quoted: bool) -> Text:
    """What `${x:=word}` and `${x:?word}` do when `x` is missing."""
    operand = words.compile_parts(operand_parts(node, quoted), quoted=quoted)

    def fail(state: State) -> str:
        problem = "parameter null or not set" if node.operator == ":?" else "parameter not set"
        raise ExpansionError(f"{_shown(node).lstrip('$')}: {operand(state) or problem}", fatal=True)

    def assign(state: State) -> str:
        if not references.is_name(node.name) or list_sign(node):
            raise ExpansionError(f"{_shown(node)}: cannot assign in this way")
        value = operand(state)
        if node.subscript is not None:
            array, flags, key = references.locate_element(
                state, node.name, subscripts.compile_subscript(node.subscript)
            )
            references.store(state, array, flags, key, value, append=False)
            return array.items[key]
        references.assign(state, node.name, value)
        return references.scalar(state, node.name) or ""

    return fail if node.operator[-1] == "?" else assign
