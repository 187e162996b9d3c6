"""The rules for what changes a variable, an element or a field: assignments, increments and getline."""

import ast
from collections.abc import Callable
from typing import NamedTuple

from shell.commands.awk import nodes
from shell.commands.awk.compiler import NUMERIC, Code, Compiler, Kind, rule
from shell.commands.awk.expressions import operation
from shell.commands.awk.fields import fixed_position
from shell.commands.awk.runtime import SPECIAL_ARRAYS, SPECIALS, Runtime
from shell.commands.awk.trees import Statements, Tree, bind, constant, helper, make
from shell.commands.awk.values import Input, Scalar, fatal

#: CPython grows a plain `str` in place if nothing else refers to it, so the target and the temporaries let go.
_APPEND = """
head = HEAD
tail = str(TAIL)
LOCATE
if len(head) + len(tail) < large:
    budget.charge(len(tail))
else:
    FORGET
    rt.grow(head, tail)
RELEASE
head += tail
STORE
head = tail = None
"""


class Place(NamedTuple):
    """Something to assign to. Each of its functions builds a tree; `update` is a `put` of a number after a `get`."""

    get: Callable[[], Code]
    put: Callable[[Tree], Tree]
    update: Callable[[Tree], Tree]


def place_of(compiler: Compiler, target: nodes.Target, steps: list[Tree]) -> Place:
    """Adds to `steps` what finds the place, so that its subscripts are evaluated once."""
    fill = compiler.expression
    if isinstance(target, nodes.Element):
        array = compiler.pinned(compiler.array(target.array), steps)
        key = compiler.pinned(compiler.key(target.subscripts), steps)
        return Place(
            lambda: compiler.element(array, key),
            lambda value: fill("rt.store(ARRAY, KEY, VALUE)", ARRAY=array, KEY=key, VALUE=value),
            lambda value: fill("setitem(ARRAY, KEY, VALUE)", ARRAY=array, KEY=key, VALUE=value),
        )
    if isinstance(target, nodes.Field):
        return _field_place(compiler, target, steps)

    def put(value: Tree) -> Tree:
        if variable := compiler.plain_variable(target):
            return bind(variable, value)
        if target.name in SPECIAL_ARRAYS:
            return compiler.value(target)  # It fails.
        if target.name in SPECIALS:
            compiler.needs_all_fields |= target.name == "NF"
            return fill("rt.set_special(NAME, VALUE)", NAME=target.name, VALUE=value)
        return compiler.sequence([compiler.value(target)], bind(compiler.variable(target.name), value))

    return Place(lambda: compiler.code(target), put, put)


def _field_place(compiler: Compiler, target: nodes.Field, steps: list[Tree]) -> Place:
    number = fixed_position(target)
    compiler.needs_all_fields |= number != 0
    position = compiler.pinned(compiler.number(target.position), steps)

    def get() -> Code:
        if number is not None:
            return compiler.code(target)
        return Code(Kind.FIELD, compiler.expression("rt.field(POSITION)", POSITION=position))

    def put(value: Tree) -> Tree:
        return compiler.expression("rt.set_field(POSITION, VALUE)", POSITION=position, VALUE=value)

    return Place(get, put, put)


def assigning(compiler: Compiler, target: nodes.Target, value: Tree) -> Tree:
    """Gives `value`. As in gawk, that is evaluated before the target's subscripts."""
    if variable := compiler.plain_variable(target):
        return bind(variable, value)
    steps: list[Tree] = []
    value = compiler.pinned(value, steps)
    put = place_of(compiler, target, steps).put(value)
    return compiler.sequence([*steps, put], value)


@rule(nodes.Assignment)
def _assignment(compiler: Compiler, node: nodes.Assignment) -> Code:
    code = compiler.code(node.value)
    if not node.operator:
        kind = Kind.NUMBER if code.kind in NUMERIC else Kind.TEXT if code.kind is Kind.TEXT else Kind.SCALAR
        return Code(kind, assigning(compiler, node.target, compiler.as_value(code)))
    steps: list[Tree] = []
    amount = Code(Kind.NUMBER, compiler.pinned(compiler.as_number(code), steps))
    place = place_of(compiler, node.target, steps)
    new = compiler.pinned(operation(compiler, place.get(), node.operator, amount).tree, steps)
    return Code(Kind.NUMBER, compiler.sequence([*steps, place.update(new)], new))


@rule(nodes.PostIncrement)
def _post_increment(compiler: Compiler, node: nodes.PostIncrement) -> Code:
    steps: list[Tree] = []
    place = place_of(compiler, node.target, steps)
    old = compiler.pinned(compiler.as_number(place.get()), steps)
    update = place.update(make(ast.BinOp, old, ast.Add(), constant(node.amount)))
    return Code(Kind.NUMBER, compiler.sequence([*steps, update], old))


def compile_append(compiler: Compiler, node: nodes.Assignment) -> Statements | None:
    """The statement `s = s x`, in linear time."""
    target, parts = node.target, nodes.appended_parts(node.target, node.value)
    if isinstance(target, nodes.Element):
        array, key = compiler.array(target.array), compiler.key(target.subscripts)
        locate = compiler.statements("array = ARRAY; key = KEY", ARRAY=array, KEY=key)
        release, store = compiler.statements("array[key] = unset"), compiler.statements("array[key] = head")
    elif variable := compiler.plain_variable(target):
        locate = []
        release, store = compiler.statements("V = unset", V=variable), compiler.statements("V = head", V=variable)
    else:
        return None
    return compiler.statements(
        _APPEND,
        HEAD=compiler.text(target),
        TAIL=compiler.text(parts[0] if len(parts) == 1 else nodes.Concatenation(parts)),
        LOCATE=locate,
        FORGET=compiler.forget_temporaries(),
        RELEASE=release,
        STORE=store,
    )


@rule(nodes.Getline)
def _getline(compiler: Compiler, node: nodes.Getline) -> Code:
    if node.source is not None:
        operator, source = node.source.operator, compiler.text(node.source.name)
        read = compiler.expression("getline(rt, OPERATOR, SOURCE)", OPERATOR=operator, SOURCE=source)
    elif compiler.section in ("BEGINFILE", "ENDFILE"):
        raise fatal(f"non-redirected `getline' invalid inside `{compiler.section}' rule")
    else:
        read = compiler.expression("getline(rt)")
    record = compiler.temporary()
    success = compiler.sequence([assigning(compiler, node.target or nodes.RECORD, record)], constant(1.0))
    tree = compiler.expression("T if type(T := READ) is float else SUCCESS", T=record, READ=read, SUCCESS=success)
    return Code(Kind.NUMBER, tree)


@helper
def getline(rt: Runtime, operator: str = "", source: str = "") -> Scalar:
    """The next record; or 0 at the end, and -1 for an error."""
    try:
        reader = rt.channels.reader(operator, source, rt.environment) if operator else rt.input.ready()
        if reader is None or not (reader.unread() or reader.refill(rt)):
            return 0.0
    except OSError as error:
        rt.set_errno(error.strerror)
        return -1.0
    if operator:
        rt.side_read = reader, rt.nr_after_batch - rt.unread()
    return Input(next(reader.pending))
