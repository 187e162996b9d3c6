"""The rules for operands and operators."""

import ast

from shell.commands.awk import nodes
from shell.commands.awk.compiler import BUILTINS, NUMERIC, PLAIN_NUMBER, Code, Compiler, Kind, rule
from shell.commands.awk.fields import all_fields, fixed_position
from shell.commands.awk.runtime import SPECIALS
from shell.commands.awk.trees import Tree, constant, fixed_number, helper, make, mistake
from shell.commands.awk.values import power, remainder

helper(power)
helper(remainder)

#: Division by zero raises `ZeroDivisionError`, which the engine reports.
_OPERATORS = {"+": ast.Add(), "-": ast.Sub(), "*": ast.Mult(), "/": ast.Div()}
_RELATIONS = {"<": ast.Lt(), "<=": ast.LtE(), "==": ast.Eq(), "!=": ast.NotEq(), ">=": ast.GtE(), ">": ast.Gt()}
#: A longer chain of operators goes through a temporary, since Python's compiler recurses.
_LONGEST_NESTED = 8
_MOST_REMEMBERED = 12


@rule(nodes.Constant)
def _constant(compiler: Compiler, node: nodes.Constant) -> Code:
    value = node.value
    if isinstance(value, str):
        return Code(Kind.TEXT, constant(value))
    if value.is_integer() and abs(value) < 2**31 and repr(value) != "-0.0":
        return Code(Kind.COUNT, constant(int(value)))
    return Code(Kind.NUMBER, constant(value))


@rule(nodes.Group)
def _group(compiler: Compiler, node: nodes.Group) -> Code:
    if len(node.items) > 1:
        raise mistake("syntax error: a list in parentheses needs `in' after it")
    return compiler.code(node.items[0])


@rule(nodes.Variable)
def _variable(compiler: Compiler, node: nodes.Variable) -> Code:
    match node.name:
        case "NF":
            return Code(Kind.COUNT, compiler.expression("len(FIELDS)", FIELDS=all_fields(compiler)))
        case "NR":
            return Code(Kind.COUNT, compiler.expression("rt.nr_after_batch - rt.unread()"))
        case "FNR":
            return Code(Kind.COUNT, compiler.expression("rt.fnr_after_batch - rt.unread()"))
        case "RT":
            return Code(Kind.TEXT, compiler.expression("rt.terminator()"))
    tree = compiler.special(node.name) if node.name in SPECIALS else compiler.variable(node.name)
    if compiler.scopes.is_array(node.name):
        return Code(Kind.SCALAR, compiler.expression("scalar(X, NAME)", X=tree, NAME=node.name))
    return Code(Kind.UNKNOWN if compiler.scopes.is_parameter(node.name) else Kind.SCALAR, tree)


@rule(nodes.Element)
def _element(compiler: Compiler, node: nodes.Element) -> Code:
    return compiler.element(compiler.array(node.array), compiler.key(node.subscripts))


@rule(nodes.Membership)
def _membership(compiler: Compiler, node: nodes.Membership) -> Code:
    key, array = compiler.key(node.subscripts), compiler.array(node.array)
    return Code(Kind.TRUTH, compiler.expression("KEY in ARRAY", KEY=key, ARRAY=array))


@rule(nodes.Unary)
def _unary(compiler: Compiler, node: nodes.Unary) -> Code:
    if node.operator == "!":
        return Code(Kind.TRUTH, compiler.expression("not X", X=compiler.truth(node.operand)))
    operand = compiler.number(node.operand)
    return Code(Kind.NUMBER, operand if node.operator == "+" else compiler.expression("-X", X=operand))


@rule(nodes.Arithmetic)
def _arithmetic(compiler: Compiler, node: nodes.Arithmetic) -> Code:
    steps: list[Tree] = []
    result = compiler.code(node.first)
    for count, (operator, operand) in enumerate(node.operations, 1):
        result = operation(compiler, result, operator, compiler.code(operand))
        if not count % _LONGEST_NESTED:
            result = Code(result.kind, compiler.pinned(result.tree, steps))
    return Code(result.kind, compiler.sequence(steps, result.tree))


def operation(compiler: Compiler, left: Code, operator: str, right: Code) -> Code:
    if left.kind is right.kind is Kind.COUNT and operator in "+-":
        return Code(Kind.COUNT, make(ast.BinOp, left.tree, _OPERATORS[operator], right.tree))
    first, second = compiler.as_number(left), compiler.as_number(right)
    if operator in _OPERATORS:
        return Code(Kind.NUMBER, make(ast.BinOp, first, _OPERATORS[operator], second))
    if operator == "%" and (fixed_number(second) or 0) > 0:
        return Code(Kind.NUMBER, compiler.shortcut("A % B if 0.0 < A < 1e308 else remainder(A, B)", A=first, B=second))
    return Code(
        Kind.NUMBER, compiler.expression("power(A, B)" if operator == "^" else "remainder(A, B)", A=first, B=second)
    )


@rule(nodes.Concatenation)
def _concatenation(compiler: Compiler, node: nodes.Concatenation) -> Code:
    return Code(Kind.TEXT, compiler.joined(constant(""), [compiler.text(part) for part in node.parts]))


@rule(nodes.Comparison)
def _comparison(compiler: Compiler, node: nodes.Comparison) -> Code:
    return Code(Kind.TRUTH, comparison(compiler, compiler.code(node.left), node.operator, compiler.code(node.right)))


def comparison(compiler: Compiler, left: Code, operator: str, right: Code) -> Tree:
    """As numbers if both sides are numbers or look like them, and otherwise as strings."""

    def related(first: Tree, second: Tree) -> Tree:
        return make(ast.Compare, first, [_RELATIONS[operator]], [second])

    if left.kind is right.kind is Kind.COUNT:
        return related(left.tree, right.tree)
    if left.kind in NUMERIC and right.kind in NUMERIC:
        return related(compiler.as_number(left), compiler.as_number(right))
    if Kind.TEXT in (left.kind, right.kind):
        return related(_compared_text(compiler, left), _compared_text(compiler, right))
    steps: list[Tree] = []
    tests: list[Tree] = []
    left, right = compared(compiler, left, steps), compared(compiler, right, steps)
    as_numbers = related(_compared_number(compiler, left, tests), _compared_number(compiler, right, tests))
    if {left.kind, right.kind} <= {Kind.SCALAR, Kind.UNKNOWN}:
        tests.append(compiler.expression("not type(A) is IntegerKey is type(B)", A=left.tree, B=right.tree))
    as_texts = related(_compared_text(compiler, left), _compared_text(compiler, right))
    test = tests[0] if len(tests) == 1 else make(ast.BoolOp, ast.And(), tests)
    return compiler.sequence(steps, make(ast.IfExp, test, as_numbers, as_texts))


def compared(compiler: Compiler, code: Code, steps: list[Tree]) -> Code:
    """One side of a comparison, evaluated as the next of `steps`."""
    if code.kind is Kind.FIELD and compiler.scopes.changes_record:
        code = Code(Kind.SCALAR, compiler.as_value(code))
    return Code(code.kind, compiler.pinned(code.tree, steps))


def _compared_number(compiler: Compiler, code: Code, tests: list[Tree]) -> Tree:
    """Adds to `tests` whatever it takes to know that there is one."""
    if code.kind in NUMERIC:
        return compiler.as_number(code)
    if code.kind is Kind.FIELD:
        found = compiler.shortcut(f"float(X) if {PLAIN_NUMBER} else input_number(X)", X=code.tree)
    elif code.kind is Kind.SCALAR and compiler.takes_shortcuts():
        # What came from `-v limit=5` or `most = $3` is read once, rather than for each record.
        found = compiler.expression(
            "X if type(X) is float else compared_number(X) if type(X) is not Input"
            " else NUMBER if X is SEEN else (NUMBER := input_number(SEEN := X))",
            X=code.tree,
            SEEN=compiler.hidden_variable(),
            NUMBER=compiler.hidden_variable(),
        )
    else:
        found = compiler.shortcut("X if type(X) is float else compared_number(X)", X=code.tree)
    tests.append(compiler.expression("(T := FOUND) is not None", T=(number := compiler.temporary()), FOUND=found))
    return number


def _compared_text(compiler: Compiler, code: Code) -> Tree:
    text = compiler.as_text(code)
    return compiler.expression("rt.folded(X)", X=text) if compiler.folds_case else text


@rule(nodes.Regex)
def _regex(compiler: Compiler, node: nodes.Regex) -> Code:
    return compiler.code(nodes.Match(nodes.RECORD, node))


@rule(nodes.Match)
def _match(compiler: Compiler, node: nodes.Match) -> Code:
    subject = node.subject
    position = fixed_position(subject) if isinstance(subject, nodes.Field) and compiler.section == "main" else None
    return Code(Kind.TRUTH, matching(compiler, compiler.text(subject), node.regex, position))


def matching(compiler: Compiler, text: Tree, regex: nodes.Expression, position: int | None = None) -> Tree:
    """`position` is that of the field that `text` reads, if it does."""
    regex, fill, place = nodes.ungrouped(regex), compiler.expression, len(compiler.remembered)
    remembers = compiler.hot and not compiler.folds_case and place < _MOST_REMEMBERED
    if isinstance(regex, nodes.Regex):
        if (literal := compiler.literal_pattern(regex).literal) and not compiler.folds_case:
            return fill("LITERAL in TEXT", LITERAL=literal, TEXT=text)
        if remembers:
            compiler.remembered.append((regex.source, position))
            return fill("rt.match_caches[PLACE][TEXT]", PLACE=place, TEXT=text)
    steps: list[Tree] = []
    text = compiler.pinned(text, steps)
    # Outside a loop, a computed regex is mostly the same each time.
    if remembers and position is not None and not compiler.enclosures:
        compiler.remembered.append(("", position))
        source = "(V if SOURCE == (V := rt.match_caches[PLACE]).source else V.change_to(SOURCE))[TEXT]"
        return compiler.sequence(steps, fill(source, SOURCE=compiler.text(regex), PLACE=place, TEXT=text))
    return compiler.sequence(steps, fill("PATTERN.contains(budget, TEXT)", PATTERN=compiler.pattern(regex), TEXT=text))


@rule(nodes.Logical)
def _logical(compiler: Compiler, node: nodes.Logical) -> Code:
    operator = ast.And() if node.operator == "&&" else ast.Or()
    return Code(Kind.TRUTH, make(ast.BoolOp, operator, [compiler.truth(operand) for operand in node.operands]))


@rule(nodes.Conditional)
def _conditional(compiler: Compiler, node: nodes.Conditional) -> Code:
    test, first, second = compiler.truth(node.test), compiler.code(node.if_true), compiler.code(node.if_false)
    if first.kind is second.kind is not Kind.UNKNOWN:
        return Code(first.kind, make(ast.IfExp, test, first.tree, second.tree))
    return Code(Kind.SCALAR, make(ast.IfExp, test, compiler.as_value(first), compiler.as_value(second)))


@rule(nodes.Range)
def _range(compiler: Compiler, node: nodes.Range) -> Code:
    inside, first, last = compiler.hidden_variable(), compiler.truth(node.first), compiler.truth(node.last)
    source = "(INSIDE or FIRST) and ((INSIDE := 0.0 if LAST else 1.0) or True)"
    return Code(Kind.TRUTH, compiler.expression(source, INSIDE=inside, FIRST=first, LAST=last))


@rule(nodes.BuiltinCall)
def _builtin_call(compiler: Compiler, node: nodes.BuiltinCall) -> Code:
    return BUILTINS[node.name].compile(compiler, node.arguments)
