"""`[[ ]]` and `(( ))`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from shell.costs import STRING_COST, character_size, text_size
from shell.errors import ArithmeticFailure
from shell.expand import arithmetic, operators, references, regexes, subscripts, words
from shell.expand.locales import characters
from shell.expand.references import AssignmentError
from shell.interp import failing, predicates, scouting, tracing, traps
from shell.sharing.pacing import keep_pace
from shell.state.arrays import IndexedArray
from shell.state.shell import State
from shell.syntax import nodes
from shell.text.patterns import Dialect, PatternError, compile_pattern
from shell.text.single_bytes import join_characters
from shell.unknown import UnknownBranch, UnknownStatus

if TYPE_CHECKING:
    from shell.interp.processes import Process, Run

#: Gives something true or false, or None, which is false with status 2, for a regular expression that is not valid.
Test: TypeAlias = Callable[[State], object]


def compile_condition(node: nodes.Conditional | nodes.ArithmeticCommand, *, tested: bool = False) -> Run:
    """With `tested`, a false result is no failure."""
    test = _compile(node.test) if isinstance(node, nodes.Conditional) else arithmetic.compile_arithmetic(node.text)
    line = node.line

    def run(process: Process) -> int:
        budget = process.budget
        budget.fuel -= 1
        if budget.fuel < 0:
            budget.refuel()
        process.line = line
        process.command = node
        try:
            result = _watched(process, node, test) if process.watched else test(process)
            status = 0 if result else 2 if result is None else 1
        except UnknownBranch:
            if tested:
                raise
            return UnknownStatus()
        except (ArithmeticFailure, AssignmentError) as error:
            process.report(error.message)
            status = 1
        if process.complaint is not None:  # Even `[[ ! 1.5 -gt 1 ]]`, which is true, has failed.
            failing.concluded(process, 1, ["[["])
        process.status = process.pipe_status = status
        if status and not tested:
            traps.failed(process)
        return status

    return failing.examining(run, node)


def _watched(process: Process, node: nodes.Conditional | nodes.ArithmeticCommand, test: Test) -> object:
    traps.before_command(process)
    is_traced = "xtrace" in process.options
    if isinstance(node, nodes.Conditional):
        return (_compile(node.test, traced=True) if is_traced or process.budget.scouting else test)(process)
    try:
        return (tracing.traced_arithmetic(node.text) if is_traced else test)(process)
    except ArithmeticFailure as error:
        scouting.check(process, error.message)
        raise


def _compile(node: nodes.Test, *, traced: bool = False, in_not: bool = False) -> Test:
    keep_pace()
    match node:
        case nodes.BinaryTest() | nodes.UnaryTest() if traced:
            return lambda state: _compile(tracing.traced_test(state, node, in_not))(state)
        case nodes.BinaryTest():
            return _binary(node)
        case nodes.UnaryTest("-v") if element := subscripts.written_element(node.operand):
            return lambda state: references.has_element(state, *element(state))
        case nodes.UnaryTest():
            operand, predicate = words.compile_text(node.operand), predicates.UNARY[node.operator]
            return operand if node.operator == "-n" else lambda state: predicate(state, operand(state))
        case nodes.NotTest():
            negated = _compile(node.operand, traced=traced, in_not=True)
            if node.looks_like_pattern:
                return lambda state: "extglob" in state.options or not negated(state)
            return lambda state: not negated(state)
        case nodes.LogicalTest():
            return _logical(
                [_compile(operand, traced=traced) for operand in node.operands], decisive=node.operator == "||"
            )


def _logical(tests: list[Test], *, decisive: bool) -> Test:
    def run(state: State) -> object:
        for test in tests:
            result = test(state)
            if bool(result) is decisive:
                break
        return result

    return run


def _binary(node: nodes.BinaryTest) -> Test:
    if compare := predicates.NUMERIC.get(node.operator):
        return _comparison(compare, _number(node.left), _number(node.right))
    left = words.compile_text(node.left)
    if not words.may_run_commands(node.right):
        return _of_texts(node, left)
    operands: list[str] = []  # Nothing runs between putting one in and taking it out.
    test = _of_texts(node, lambda _: operands.pop())

    def holding_left(state: State) -> object:
        """`[[ $a$b == $(f) ]]` keeps the left side for as long as `f` runs."""
        with state.budget.holding() as hold:
            hold(text_size(text := left(state)))
            operands.append(text)
            return test(state)

    return holding_left


def _of_texts(node: nodes.BinaryTest, left: words.Text) -> Test:
    if node.operator == "=~":
        return _regex_match(left, regexes.compile_source(node.right))
    if predicate := predicates.BINARY.get(node.operator):
        right = words.compile_text(node.right)
        return lambda state: predicate(state, left(state), right(state))
    equal = node.operator != "!="
    if node.right.parts and all(isinstance(part, nodes.Quoted | nodes.DoubleQuoted) for part in node.right.parts):
        return _equality(left, words.compile_text(node.right), equal)
    pattern = operators.compile_wildcard(node.right, folds_case=True, always_extended=True)

    def matches(state: State) -> bool:
        text = left(state)
        return pattern(state).matches(state.budget, text if text.isascii() else characters(state, text)) is equal

    return matches


def _comparison(compare: Callable[[int, int], bool], left: arithmetic.Number, right: arithmetic.Number) -> Test:
    def run(state: State) -> bool:
        try:
            return compare(left(state), right(state))
        except ArithmeticFailure as error:
            state.report(f"[[: {error.message}")
            return False

    return run


def _equality(left: words.Text, right: words.Text, equal: bool) -> Test:
    def run(state: State) -> bool:
        if "nocasematch" in state.options:
            return (left(state).lower() == right(state).lower()) is equal
        return (left(state) == right(state)) is equal

    return run


def _number(word: nodes.Word) -> arithmetic.Number:
    constant = arithmetic.plain_number(word.source)
    if constant is not None:
        return lambda _: constant
    return arithmetic.compile_arithmetic(word)


def _regex_match(left: words.Text, source: str | words.Text) -> Test:
    def run(state: State) -> bool | None:
        text = characters(state, left(state))
        pattern = characters(state, source if isinstance(source, str) else source(state))
        try:
            compiled = compile_pattern(pattern, Dialect.ERE, ignore_case="nocasematch" in state.options)
        except PatternError as error:
            state.report(f"[[: {pattern[:80]}: {error}")
            return None
        match = compiled.search(state.budget, text)
        if match is not None:
            length = sum(end - start for start, end in match.regs)
            state.budget.charge(STRING_COST * len(match.regs) + length * character_size(text))
        groups = [] if match is None else [*map(join_characters, (match[0], *match.groups("")))]
        state.variables.put_array("BASH_REMATCH", IndexedArray(groups))
        return match is not None

    return run
