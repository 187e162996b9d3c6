"""Variables written out as the commands that would recreate them, for `declare -p`, `set` and `${x@A}`."""

from itertools import chain

from shell.lazy_patterns import lazy_pattern
from shell.state.arrays import Array, AssociativeArray
from shell.state.shell import State
from shell.state.special import COMPUTED
from shell.state.variables import CAPITAL, EXPORT, INTEGER, LOWER, NAMEREF, READONLY, TRACE, UPPER, NameRef, Value
from shell.text.quoting import double_quoted, quoting_cost

#: In the order that bash prints them.
ATTRIBUTES = {"i": INTEGER, "n": NAMEREF, "r": READONLY, "t": TRACE, "x": EXPORT, "c": CAPITAL, "l": LOWER, "u": UPPER}
_KEY_NEEDS_QUOTES = lazy_pattern(r"""[\s'"\\|&;()<>!{}*\[?\]^$`\x00-\x1f]|[:=]~|^[~#]|^@$""")


def own_value(state: State, name: str) -> Value | None:
    """A variable's value, without following a nameref."""
    value = state.variables.values.get(name)
    return COMPUTED[name](state) if value is None and name in COMPUTED else value


def has_value(state: State, name: str) -> bool:
    value = own_value(state, name)
    return value.assigned if isinstance(value, Array) else value is not None


def is_declared(state: State, name: str) -> bool:
    variables = state.variables
    return (
        name in variables.values
        or name in variables.attributes
        or name in COMPUTED
        or variables.owner(name) is not None
    )


def attribute_letters(state: State, name: str) -> str:
    value, flags = own_value(state, name), state.variables.attributes.get(name, 0)
    kind = "A" if isinstance(value, AssociativeArray) else "a" if isinstance(value, Array) else ""
    return kind + "".join(letter for letter, flag in ATTRIBUTES.items() if flags & flag)


def charge_for_quoting(state: State, value: Value | None) -> None:
    texts = chain(value.items, value.items.values()) if isinstance(value, Array) else [value]
    state.budget.charge(sum(quoting_cost(text) for text in texts if isinstance(text, str)))


def declaration(state: State, name: str) -> str:
    value = own_value(state, name)
    charge_for_quoting(state, value)
    head = f"declare -{attribute_letters(state, name) or '-'} {name}"
    if isinstance(value, Array):
        return f"{head}={array_literal(value)}" if value.assigned else head
    if value is None:
        return head
    return f"{head}={double_quoted(value.target if isinstance(value, NameRef) else str(value))}"


def array_literal(array: Array) -> str:
    return f"({_pairs(array, '[{}]={}')})"


def key_value_pairs(array: Array) -> str:
    return _pairs(array, "{} {}")


def _pairs(array: Array, layout: str) -> str:
    pairs = [
        layout.format(double_quoted(key) if _KEY_NEEDS_QUOTES.search(str(key)) else key, double_quoted(value))
        for key, value in array.in_order().items()
    ]
    return " ".join([*pairs, ""] if pairs and isinstance(array, AssociativeArray) else pairs)
