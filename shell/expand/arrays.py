"""Array literals: `a=(one "$two" [7]=three)`."""

from collections.abc import Callable
from itertools import groupby, repeat
from typing import NamedTuple, TypeAlias

from shell.costs import ENTRY_COST, texts_size
from shell.expand import braces, references, subscripts, words
from shell.expand.references import AssignmentError
from shell.state.arrays import Array, AssociativeArray, IndexedArray
from shell.state.shell import State
from shell.state.variables import CONVERTING
from shell.syntax import nodes
from shell.syntax.simple import as_word


class Keyed(NamedTuple):
    key: str
    value: str
    append: bool


#: An expanded literal: runs of plain values, and `[key]=value` items.
Items: TypeAlias = list[list[str] | Keyed]
#: Told whether the array is associative, since its plain words are then not split.
ItemsExpander: TypeAlias = Callable[[State, bool], Items]
_Run: TypeAlias = Callable[[State], list[str] | Keyed]


def compile_items(items: list[nodes.ArrayItem]) -> ItemsExpander:
    compiled: dict[bool, list[_Run]] = {}

    def expand(state: State, associative: bool) -> Items:
        runs = compiled.get(associative)
        if runs is None:
            runs = compiled[associative] = _associative_runs(items) if associative else _indexed_runs(items)
        if len(runs) == 1:
            return [runs[0](state)]
        expanded: Items = []
        with state.budget.holding() as hold:
            for run in runs:
                expanded.append(item := run(state))
                hold(texts_size((item.key, item.value) if isinstance(item, Keyed) else item))
        return expanded

    return expand


def _indexed_runs(items: list[nodes.ArrayItem]) -> list[_Run]:
    runs: list[_Run] = []
    for plain, group in groupby(items, _is_plain):
        if plain:
            runs.append(words.compile_list([_element(_whole_word(item)) for item in group]))
        else:
            runs += [_keyed_item(item, words.compile_text(item.value, assignment=True)) for item in group]
    return runs


def _associative_runs(items: list[nodes.ArrayItem]) -> list[_Run]:
    """Nothing is split or globbed, and as in bash 5.2 a tilde stays. The first item says whether there are `[keys]`."""
    if items and items[0].key is None:
        return [words.compile_list([words.one_field(words.compile_parts(_whole_word(item).parts)) for item in items])]
    return [_keyed_item(item, words.compile_parts(item.value.parts)) for item in items]


def _is_plain(item: nodes.ArrayItem) -> bool:
    """Braces are expanded first, so `[0]={a,b}` is two ordinary words."""
    return item.key is None or braces.active_tokens(as_word(item).parts) is not None


def _whole_word(item: nodes.ArrayItem) -> nodes.Word:
    return item.value if item.key is None else as_word(item)


def _element(word: nodes.Word) -> nodes.Word | words.Fields:
    return words.compile_fields(word, in_array=True) if "~" in word.source else word


def _keyed_item(item: nodes.ArrayItem, value: words.Text) -> _Run:
    key = words.compile_parts(item.key.word.parts if item.key else [])
    if not words.may_run_commands(item.value):
        return lambda state: Keyed(key(state), value(state), item.append)

    def run(state: State) -> Keyed:
        name, text = words.texts_in_turn(state, (key, value))
        return Keyed(name, text, item.append)

    return run


def assign_array(state: State, name: str, items: Items, append: bool) -> None:
    """`name=(…)` or `name+=(…)`."""
    target, subscript = references.follow(state, name)
    old = state.variables.values.get(target)
    if not append and isinstance(old, Array) and subscript is None:
        references.writable_flags(state, target)
        state.variables.put_array(target, type(old)())
    array, flags = references.array_to_change(state, name)
    if not append and array.items:
        array.remove(array.first_key)
    array.assigned = True
    if isinstance(array, AssociativeArray):
        _fill_associative(state, name, array, flags, items, old if isinstance(old, Array) and not append else array)
    elif isinstance(array, IndexedArray):
        _fill_indexed(state, name, array, flags, items)


def _fill_indexed(state: State, name: str, array: IndexedArray, flags: int, items: Items) -> None:
    index = array.end
    for item in items:
        if isinstance(item, Keyed):
            key = "" if item.key in ("", "@", "*") else subscripts.from_expanded(item.key)(state, False)
            if (checked := _checked_key(state, name, array, key, item.value)) is not None:
                references.store(state, array, flags, checked, item.value, item.append)
                index = int(checked) + 1
        elif index == array.end and not flags & CONVERTING:
            state.budget.charge(texts_size(item) + ENTRY_COST * len(item))
            array.extend(item)
            index = array.end
        else:
            for value in item:
                references.store(state, array, flags, index, value, append=False)
                index += 1


def _fill_associative(state: State, name: str, array: Array, flags: int, items: Items, appended_to: Array) -> None:
    for item in items:
        pairs = [item] if isinstance(item, Keyed) else zip(item[::2], [*item[1::2], ""], repeat(False))
        for key, value, append in pairs:
            if _checked_key(state, name, array, key, value) is not None:
                if append and key in appended_to.items:
                    array.set(key, appended_to.items[key])
                references.store(state, array, flags, key, value, append and key in appended_to.items)


def _checked_key(state: State, name: str, array: Array, key: str | int, value: str) -> str | int | None:
    """A bad key costs only its own element."""
    try:
        return references.checked_key(name, array, key)
    except AssignmentError as error:
        state.report(f"{error.message}, so `{value[:80]}' is left out")
        return None
