"""The rules for what changes a variable, an element or a field: assignments, increments and getline."""

from collections.abc import Callable
from typing import Any, NamedTuple

from shell.commands.awk import nodes
from shell.commands.awk.compiler import Code, Compiler, Kind, Run, as_value, element, rule, ungrouped
from shell.commands.awk.expressions import fixed_position
from shell.commands.awk.records import Reader
from shell.commands.awk.runtime import COMPUTED, SETTINGS, Runtime
from shell.commands.awk.values import LARGE, OPERATIONS, UNSET, Array, Input, Scalar, fatal, not_a_scalar, to_number


class Place(NamedTuple):
    """Something to assign to. `locate` runs once, and `get` and `put` are given what it found."""

    locate: Run[Any]
    get: Callable[[Runtime, Any], Scalar]
    put: Callable[[Runtime, Any, Scalar], None]


def place_of(compiler: Compiler, target: nodes.Target) -> Place:
    if isinstance(target, nodes.Field):
        if fixed_position(target) != 0:
            compiler.field_limit = -1
        return Place(compiler.number(target.position), Runtime.field_value, Runtime.set_field)
    if isinstance(target, nodes.Element):
        array, key = compiler.array(target.array), compiler.key(target.subscripts)
        return Place(lambda rt: (array(rt), key(rt)), lambda rt, found: element(rt, *found), _put_element)
    name, read = target.name, compiler.value(target)
    if name in SETTINGS or name in COMPUTED:
        return Place(lambda rt: name, lambda rt, _: read(rt), Runtime.set_special)
    slot = compiler.scopes.slot(name)

    def put(rt: Runtime, slot: int, value: Scalar) -> None:
        if type(rt.cells[slot]) is dict:
            raise fatal(f"attempt to use array `{name}' in a scalar context")
        rt.cells[slot] = value

    return Place(lambda rt: slot, lambda rt, _: read(rt), put)


def _put_element(rt: Runtime, found: tuple[Array, str], value: Scalar) -> None:
    array, key = found
    if type(array.get(key)) is dict:
        raise not_a_scalar()
    rt.store(array, key, value)


def setter(compiler: Compiler, target: nodes.Target) -> Callable[[Runtime, Scalar], None]:
    if (slot := compiler.plain_slot(target)) is not None:
        return lambda rt, value: rt.cells.__setitem__(slot, value)
    locate, _, put = place_of(compiler, target)
    return lambda rt, value: put(rt, locate(rt), value)


@rule(nodes.Assignment)
def _assignment(compiler: Compiler, node: nodes.Assignment) -> Code:
    """As in gawk, the value is evaluated before the target's subscripts."""
    if node.operator:
        return Code(Kind.NUMBER, _update(compiler, node.target, OPERATIONS[node.operator], compiler.number(node.value)))
    code = compiler.code(node.value)
    evaluate, slot = as_value(code), compiler.plain_slot(node.target)
    kind = code.kind if code.kind in (Kind.NUMBER, Kind.TEXT) else Kind.ANY
    if slot is not None:

        def assign_variable(rt: Runtime) -> Scalar:
            value = rt.cells[slot] = evaluate(rt)
            return value

        return Code(kind, assign_variable)
    locate, _, put = place_of(compiler, node.target)

    def assign(rt: Runtime) -> Scalar:
        value = evaluate(rt)
        put(rt, locate(rt), value)
        return value

    return Code(kind, assign)


def _update(
    compiler: Compiler, target: nodes.Target, operation: Callable[[float, float], float], operand: Run[float]
) -> Run[float]:
    if (slot := compiler.plain_slot(target)) is not None:

        def update_variable(rt: Runtime) -> float:
            amount, old = operand(rt), rt.cells[slot]
            new = rt.cells[slot] = operation(old if type(old) is float else to_number(old), amount)
            return new

        return update_variable
    if isinstance(target, nodes.Element):
        array_of, key_of = compiler.array(target.array), compiler.key(target.subscripts)

        def update_element(rt: Runtime) -> float:
            amount, key, array = operand(rt), key_of(rt), array_of(rt)
            old = array.get(key)
            new = array[key] = operation(old if type(old) is float else to_number(element(rt, array, key)), amount)
            return new

        return update_element
    locate, get, put = place_of(compiler, target)

    def update(rt: Runtime) -> float:
        amount, found = operand(rt), locate(rt)
        new = operation(to_number(get(rt, found)), amount)
        put(rt, found, new)
        return new

    return update


def appended_parts(target: nodes.Target, value: nodes.Expression) -> list[nodes.Expression]:
    """The `x y` of `s = s x y`, or nothing for any other assignment."""
    value = ungrouped(value)
    if not isinstance(value, nodes.Concatenation) or repr(value.parts[0]) != repr(target):
        return []
    return [] if isinstance(target, nodes.Element) and nodes.has_effects(value) else value.parts[1:]


def compile_append(compiler: Compiler, node: nodes.Assignment) -> Run[None] | None:
    """The statement `s = s x`, in linear time: CPython grows a plain `str` in place if nothing else refers to it."""
    target, parts = node.target, appended_parts(node.target, node.value)
    slot = compiler.plain_slot(target)
    if not parts or (slot is None and not isinstance(target, nodes.Element)):
        return None
    locate = place_of(compiler, target).locate if slot is None else lambda rt: (rt.cells, slot)
    head, tail = compiler.text(target), compiler.text(parts[0] if len(parts) == 1 else nodes.Concatenation(parts))

    def append(rt: Runtime) -> None:
        text, more = head(rt), str(tail(rt))
        if len(text) + len(more) < LARGE:
            rt.budget.charge(len(more))
        else:
            rt.grow(text, len(more))
        holder, key = locate(rt)
        holder[key] = UNSET
        text += more
        holder[key] = text

    return append


@rule(nodes.PostIncrement)
def _post_increment(compiler: Compiler, node: nodes.PostIncrement) -> Code:
    (locate, get, put), amount = place_of(compiler, node.target), node.amount

    def increment(rt: Runtime) -> float:
        found = locate(rt)
        old = to_number(get(rt, found))
        put(rt, found, old + amount)
        return old

    return Code(Kind.NUMBER, increment)


@rule(nodes.Getline)
def _getline(compiler: Compiler, node: nodes.Getline) -> Code:
    if node.source is None and compiler.section in ("BEGINFILE", "ENDFILE"):
        raise fatal(f"non-redirected `getline' invalid inside `{compiler.section}' rule")
    store = setter(compiler, node.target or nodes.RECORD)
    ready = _named_reader(compiler, node.source) if node.source else lambda rt: rt.input.ready()

    def getline(rt: Runtime) -> float:
        try:
            reader = ready(rt)
        except OSError as error:
            rt.set_errno(error.strerror)
            return -1.0
        if reader is None:
            return 0.0
        store(rt, Input(next(reader.pending)))
        return 1.0

    return Code(Kind.NUMBER, getline)


def _named_reader(compiler: Compiler, source: nodes.Redirection) -> Run[Reader | None]:
    operator, name = source.operator, compiler.text(source.name)

    def ready(rt: Runtime) -> Reader | None:
        reader = rt.channels.reader(operator, name(rt), rt.environment)
        if not (reader.unread() or reader.refill(rt)):
            return None
        rt.side_read = reader, rt.nr_after_batch - rt.unread()
        return reader

    return ready
