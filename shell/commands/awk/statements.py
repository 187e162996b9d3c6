"""Turns awk statements into Python ones."""

import ast
from collections.abc import Callable
from typing import Any

from shell.commands.awk import nodes
from shell.commands.awk.assignments import assigning, compile_append
from shell.commands.awk.compiler import Code, Compiler, Enclosure, Kind
from shell.commands.awk.expressions import compared, comparison, matching
from shell.commands.awk.fields import split_ahead
from shell.commands.awk.ordering import traversal
from shell.commands.awk.runtime import Runtime
from shell.commands.awk.trees import HELPERS, Statements, Tree, constant, helper, make, name
from shell.commands.awk.values import to_integer
from shell.costs import STRING_COST, text_size

#: A longer chain of `else if` is cut into runs, since Python's compiler recurses.
_LONGEST_NESTED = 16
_MOST_QUICK_PRINTS = 6
_QUICK_PRINT = 'push(X + rt.ors) if len(X) + len(rt.ors) < 256 else write(rt.join("", (X, rt.ors)))'
_STEP = """
budget.fuel -= 1
if budget.fuel < 0:
    budget.refuel()
"""


class Exit(Exception):
    def __init__(self, status: float | None = None) -> None:
        super().__init__()
        self.status = None if status is None else to_integer(status) & 0xFF


class NextRecord(Exception):
    """`next` or `nextfile` from inside a function."""


HELPERS.update(Exit=Exit, NextRecord=NextRecord, traversal=traversal)


def compile_statement(compiler: Compiler, node: nodes.Statement) -> Statements:
    compiler.temporaries = 0
    compiler.count(1)
    outer_calls, compiler.calls = compiler.calls, False
    statements = _RULES.get(type(node), _expression)(compiler, node)
    if compiler.calls and compiler.scopes.functions_append:
        statements.insert(0, compiler.forget_temporaries())  # Or the function could not append in place.
    compiler.calls = outer_calls
    return split_ahead(compiler) + statements


def step(compiler: Compiler) -> Statements:
    return compiler.statements(_STEP)


def _expression(compiler: Compiler, node: nodes.Expression) -> Statements:
    return compiler.discarding(compiler.code(node).tree)


def _assignment(compiler: Compiler, node: nodes.Assignment) -> Statements:
    if not nodes.may_append(node):
        return _expression(compiler, node)
    if isinstance(value := nodes.ungrouped(node.value), nodes.Conditional):
        first, second = (nodes.Assignment(node.target, "", branch) for branch in (value.if_true, value.if_false))
        return _if(compiler, nodes.If([(value.test, first)], second))
    return compile_append(compiler, node) or _expression(compiler, node)


def _block(compiler: Compiler, node: nodes.Block) -> Statements:
    return [built for statement in node.statements for built in compile_statement(compiler, statement)]


def _test(compiler: Compiler, node: nodes.Expression) -> Tree:
    compiler.temporaries = 0
    return compiler.truth(node)


def _branch(compiler: Compiler, node: nodes.Statement) -> Statements:
    """What follows cannot count on its having run."""
    had_fields = compiler.has_fields
    statements = compile_statement(compiler, node)
    compiler.has_fields = had_fields
    return statements or [make(ast.Pass)]


def _lasting(compiler: Compiler) -> ast.Name:
    """A variable that, unlike a temporary, outlives the statements within this one."""
    compiler.count(1)
    return name(f"s{compiler.size}")


def _if(compiler: Compiler, node: nodes.If) -> Statements:
    tests = [_test(compiler, test) for test, _ in node.branches]
    statements = split_ahead(compiler)
    branches = [(test, _branch(compiler, body)) for test, (_, body) in zip(tests, node.branches, strict=True)]
    otherwise = [] if node.otherwise is None else _branch(compiler, node.otherwise)
    if len(branches) <= _LONGEST_NESTED:
        return statements + _chain(branches, otherwise)
    undecided = _lasting(compiler)
    go_on = compiler.statements("FLAG = True", FLAG=undecided)
    statements += go_on
    for start in range(0, len(branches), _LONGEST_NESTED):
        end = start + _LONGEST_NESTED
        run = _chain(branches[start:end], go_on if end < len(branches) else otherwise)
        statements += compiler.statements("if FLAG: FLAG = False; RUN", FLAG=undecided, RUN=run)
    return statements


def _chain(branches: list[tuple[Tree, Statements]], otherwise: Statements) -> Statements:
    for test, body in reversed(branches):
        otherwise = [make(ast.If, test, body, otherwise)]
    return otherwise


def _enclosed(
    compiler: Compiler, advance: Callable[[], Statements] | None, build: Callable[[], Statements]
) -> Statements:
    """Builds a Python loop, and carries on the jumps that only pass through it."""
    was_hot, compiler.hot = compiler.hot, compiler.hot or advance is not None
    compiler.enclosures.append(Enclosure(advance, {}))
    loop = build()
    passing = compiler.enclosures.pop().passing
    compiler.hot = was_hot
    for keyword, flag in passing.items():
        onward = _leave(compiler, keyword)
        loop = compiler.statements("FLAG = False\nLOOP\nif FLAG: ONWARD", FLAG=flag, LOOP=loop, ONWARD=onward)
    return loop


def _loop(compiler: Compiler, node: nodes.Loop) -> Statements:
    def check() -> Statements:
        return [] if node.test is None else compiler.statements("if not TEST: break", TEST=_test(compiler, node.test))

    def advance() -> Statements:
        if not node.tests_first:
            return check()
        return [] if node.advance is None else compile_statement(compiler, node.advance)

    def build() -> Statements:
        # CPython 3.11 optimises a running function only at a plain jump back, which `while TEST` does not have.
        turn = (check() if node.tests_first else []) + step(compiler) + compile_statement(compiler, node.body)
        return compiler.statements("while True: TURN", TURN=turn + advance())

    return _enclosed(compiler, advance, build)


def _for_in(compiler: Compiler, node: nodes.ForIn) -> Statements:
    def build() -> Statements:
        array, key = compiler.array(node.array), compiler.temporary()
        turn = step(compiler) + compiler.discarding(assigning(compiler, node.variable, key))
        turn += compile_statement(compiler, node.body)
        return compiler.statements("for KEY in traversal(rt, ARRAY): TURN", KEY=key, ARRAY=array, TURN=turn)

    return _enclosed(compiler, list, build)


def _switch(compiler: Compiler, node: nodes.Switch) -> Statements:
    """Finds the number of the first case to run. Each case from there on runs, until a `break`."""

    def build() -> Statements:
        steps: list[Tree] = []
        subject, first = compared(compiler, compiler.code(node.subject), steps), _lasting(compiler)
        choices, default = [], len(node.cases) + 1
        for number, (label, _) in enumerate(node.cases, 1):
            if label is None:
                default = number
            else:
                choices.append(compiler.expression("TEST and N", TEST=_label(compiler, subject, label), N=number))
        choice = make(ast.BoolOp, ast.Or(), [*choices, constant(default)]) if choices else constant(default)
        cases = compiler.statements("FIRST = CHOICE", FIRST=first, CHOICE=compiler.sequence(steps, choice))
        for number, (_, body) in enumerate(node.cases, 1):
            cases += compiler.statements("if FIRST <= N: BODY", FIRST=first, N=number, BODY=_branch(compiler, body))
        return compiler.statements("while True: CASES; break", CASES=cases)

    return _enclosed(compiler, None, build)


def _label(compiler: Compiler, subject: Code, label: nodes.Constant | nodes.Regex) -> Tree:
    if isinstance(label, nodes.Regex):
        return matching(compiler, compiler.as_text(subject), label)
    return comparison(compiler, subject, "==", compiler.code(label))


def _jump(compiler: Compiler, node: nodes.Jump) -> Statements:
    match node.keyword:
        case "return":
            value = name("unset") if node.value is None else compiler.value(node.value)
            return compiler.statements("return VALUE", VALUE=value)
        case "exit":
            status = [] if node.value is None else [compiler.number(node.value)]
            return compiler.statements("raise Exit(STATUS)", STATUS=status)
        case "nextfile":
            return compiler.statements("rt.input.skip_file(); NEXT", NEXT=_leave(compiler, "next"))
    return _leave(compiler, node.keyword)


def _leave(compiler: Compiler, keyword: str) -> Statements:
    """`break`, `continue` or `next`."""
    if keyword == "break":
        return compiler.statements("break")
    if keyword == "next" and compiler.section != "main":
        return compiler.statements("raise NextRecord" if compiler.section == "function" else "return")
    if not compiler.enclosures:
        return compiler.statements("continue")
    advance, passing = compiler.enclosures[-1]
    if keyword == "continue" and advance is not None:
        return compiler.statements("ADVANCE; continue", ADVANCE=advance())
    return compiler.statements("FLAG = True; break", FLAG=passing.setdefault(keyword, _lasting(compiler)))


def _delete(compiler: Compiler, node: nodes.Delete) -> Statements:
    if isinstance(node.target, nodes.Variable):
        return compiler.statements("ARRAY.clear()", ARRAY=compiler.array(node.target))
    array, key = compiler.array(node.target.array), compiler.key(node.target.subscripts)
    return compiler.statements("ARRAY.pop(KEY, None)", ARRAY=array, KEY=key)


def _print(compiler: Compiler, node: nodes.Print) -> Statements:
    items = [_printed(compiler, compiler.code(item)) for item in node.items]
    text = items[0] if len(items) == 1 else compiler.joined(compiler.expression("rt.ofs"), items)
    if node.destination is None and _takes_quick_print(compiler):
        source = _QUICK_PRINT if node.terminated else "push(X) if len(X) < 256 else write(X)"
        return compiler.discarding(compiler.expression(source, X=text))
    if node.terminated:
        text = compiler.shortcut('X + rt.ors if len(X) < large else rt.join("", (X, rt.ors))', X=text)
    if node.destination is None:
        return compiler.statements("write(TEXT)", TEXT=text)
    operator, destination = node.destination.operator, compiler.text(node.destination.name)
    return compiler.statements("redirect(rt, OPERATOR, NAME, TEXT)", OPERATOR=operator, NAME=destination, TEXT=text)


def _takes_quick_print(compiler: Compiler) -> bool:
    """Short texts from a few statements, once a record, cannot add up to much before the batch ends."""
    if compiler.section != "main" or compiler.enclosures:
        return False
    compiler.quick_prints += 1
    return compiler.quick_prints <= _MOST_QUICK_PRINTS


def _printed(compiler: Compiler, code: Code) -> Tree:
    # A number that was assigned to a field has its text from CONVFMT, but prints with OFMT.
    if code.kind is Kind.FIELD and compiler.sets_formats and compiler.scopes.changes_record:
        code = Code(Kind.SCALAR, compiler.as_value(code))
    return compiler.as_text(code, printed=True)


@helper
def _redirect(rt: Runtime, operator: str, destination: str, text: str) -> None:
    rt.budget.charge(text_size(text) + STRING_COST)
    rt.channels.writer(operator, destination, rt.environment).write(text)


_RULES: dict[type, Callable[[Compiler, Any], Statements]] = {
    nodes.Assignment: _assignment,
    nodes.Block: _block,
    nodes.If: _if,
    nodes.Loop: _loop,
    nodes.ForIn: _for_in,
    nodes.Switch: _switch,
    nodes.Jump: _jump,
    nodes.Delete: _delete,
    nodes.Print: _print,
}
