"""Array literals: `a=(one "$two" [7]=three)`."""

from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple, TypeAlias

from shell.expand import references, subscripts, words
from shell.expand.references import AssignmentError
from shell.state.arrays import ELEMENT_COST, Array, AssociativeArray, IndexedArray
from shell.state.shell import State
from shell.state.variables import INTEGER, LOWER, UPPER
from shell.syntax import nodes


class Keyed(NamedTuple):
    key: str
    value: str
    append: bool


#: An expanded literal: runs of plain values, and `[key]=value` items.
Items: TypeAlias = list[list[str] | Keyed]
#: Told whether the array is associative, since its plain words are then not split.
ItemsExpander: TypeAlias = Callable[[State, bool], Items]


def compile_items(items: list[nodes.ArrayItem]) -> ItemsExpander:
    runs: list[Callable[[State, bool], list[str] | Keyed]] = []
    for plain, group in groupby(items, lambda item: item.key is None):
        alike = list(group)
        runs += [_plain_run([item.value for item in alike])] if plain else map(_keyed_item, alike)

    def expand(state: State, associative: bool) -> Items:
        if len(runs) == 1:
            return [runs[0](state, associative)]
        expanded: Items = []
        with state.budget.holding() as hold:
            for run in runs:
                expanded.append(item := run(state, associative))
                hold(len(item.key) + len(item.value) if isinstance(item, Keyed) else sum(map(len, item)))
        return expanded

    return expand


def _plain_run(values: list[nodes.Word]) -> Callable[[State, bool], list[str]]:
    fields = words.compile_list(values)

    def expand(state: State, associative: bool) -> list[str]:
        if associative:
            return words.compile_list([words.one_field(words.compile_text(word)) for word in values])(state)
        return fields(state)

    return expand


def _keyed_item(item: nodes.ArrayItem) -> Callable[[State, bool], Keyed]:
    assert item.key is not None
    key, value = words.compile_text(item.key.word), words.compile_text(item.value, assignment=True)
    return lambda state, _: Keyed(key(state), value(state), item.append)


def assign_array(state: State, name: str, items: Items, append: bool) -> None:
    """`name=(…)` or `name+=(…)`."""
    target = references.follow(state, name)[0]
    if not append and isinstance(old := state.variables.values.get(target), Array):
        references.writable_flags(state, target)
        state.variables.put_array(target, type(old)())
    array, flags = references.array_to_change(state, name)
    if not append and array.items:
        array.remove(array.first_key)
    array.assigned = True
    if isinstance(array, AssociativeArray):
        _fill_associative(state, name, array, flags, items)
    elif isinstance(array, IndexedArray):
        _fill_indexed(state, name, array, flags, items)


def _fill_indexed(state: State, name: str, array: IndexedArray, flags: int, items: Items) -> None:
    index = array.end
    for item in items:
        if isinstance(item, Keyed):
            index = int(references.checked_key(name, array, subscripts.from_expanded(item.key)(state, False)))
            references.store(state, array, flags, index, item.value, item.append)
            index += 1
        elif index == array.end and not flags & (INTEGER | LOWER | UPPER):
            state.budget.charge(sum(map(len, item)) + ELEMENT_COST * len(item))
            array.extend(item)
            index = array.end
        else:
            for value in item:
                references.store(state, array, flags, index, value, append=False)
                index += 1


def _fill_associative(state: State, name: str, array: AssociativeArray, flags: int, items: Items) -> None:
    for item in items:
        if isinstance(item, Keyed):
            pairs = [item]
        elif len(items) == 1:
            pairs = [Keyed(key, value, False) for key, value in zip(item[::2], [*item[1::2], ""], strict=False)]
        else:
            raise AssignmentError(f"{name}: {item[0]}: must use subscript when assigning associative array")
        for key, value, append in pairs:
            references.store(state, array, flags, references.checked_key(name, array, key), value, append)
