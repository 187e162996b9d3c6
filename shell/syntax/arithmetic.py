"""The parser for bash's arithmetic, which sees text after expansion."""

from __future__ import annotations

import re
from typing import TypeAlias

from shell.budget import Budget
from shell.costs import OBJECT_COST
from shell.errors import ArithmeticFailure
from shell.lazy_patterns import lazy_pattern
from shell.syntax.records import node

#: Stands for a `$x` that is left unexpanded, so that `$x + 1` is parsed once whatever `x` holds.
OPERAND = "\0"


@node
class Variable:
    name: str
    subscript: str | None = None
    #: How many `OPERAND`s come before this variable.
    first_operand: int = 0


@node
class Operand:
    position: int


@node
class Unary:
    operator: str
    operand: Expression


@node
class Chain:
    """Binary operators applied from left to right. It is flat because `paste -sd+` makes very long ones."""

    first: Expression
    rest: list[tuple[str, Expression]]


@node
class Choice:
    condition: Expression
    then: Expression
    otherwise: Expression


@node
class Assign:
    target: Variable
    #: The `+` of `+=`; "" for a plain `=`.
    operator: str
    value: Expression


@node
class Increment:
    target: Variable
    amount: int
    gives_old_value: bool


Expression: TypeAlias = "int | Variable | Operand | Unary | Chain | Choice | Assign | Increment"

_TOKEN = lazy_pattern(
    r"[ \t\n]*([0-9][\w@#]*|[A-Za-z_]\w*|<<=?|>>=?|\*\*|\+\+|--|&&|\|\||[-+*/%&|^<>=!]=|.|$)", re.A | re.S
)
_NAME_AHEAD = lazy_pattern(r"[ \t\n]*[A-Za-z_]")
_BRACKET = lazy_pattern(r"[\[\]]|'[^']*+'")
_ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="}
_LEVELS = [",", "=", "?", "||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %", "**"]
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS, 1) for operator in operators.split()}
_PRECEDENCE |= dict.fromkeys(_ASSIGNMENTS, _PRECEDENCE["="])
_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ@_"
_LONGEST_NUMBER = 4000


def wrap(number: int) -> int:
    """To a signed 64-bit integer."""
    return (number + (1 << 63)) % (1 << 64) - (1 << 63)


def parse_arithmetic(text: str, budget: Budget, *, with_operands: bool = False) -> tuple[Expression, list[int]]:
    """The tree, and the positions of the `OPERAND`s that it uses as numbers."""
    parser = _Parser(text, budget, with_operands)
    if not parser.token:
        return 0, []
    tree = parser.expression(1)
    if parser.token:
        known = parser.token[0].isalnum() or parser.token in "():_"
        raise parser.failure("syntax error in expression" if known else "syntax error: invalid arithmetic operator")
    return tree, parser.numeric_operands


class _Parser:
    def __init__(self, text: str, budget: Budget, with_operands: bool) -> None:
        self.text = text
        self.budget = budget
        self.with_operands = with_operands
        self.numeric_operands: list[int] = []
        self.operand_count = self.depth = self.start = self.end = self.token_count = 0
        self.token = ""
        self.advance()

    def advance(self) -> None:
        match = _TOKEN.match(self.text, self.end)
        assert match is not None
        self.token = match[1]
        self.start, self.end = match.span(1)
        self.token_count += 1
        if not self.token_count % 512:
            self.budget.charge(self.token_count * OBJECT_COST)  # No gauge knows of the tree, so this is for all of it.

    def failure(self, problem: str) -> ArithmeticFailure:
        text = self.text.strip()[:200]
        return ArithmeticFailure(f'{text}: {problem} (error token is "{self.text[self.start :][:80] or text[-1:]}")')

    def expect(self, token: str, problem: str) -> None:
        if self.token != token:
            raise self.failure(problem)
        self.advance()

    def split_double_sign(self) -> None:
        """In `1++2` and `--1`, the pair is two signs."""
        if self.token in ("++", "--"):
            self.token, self.end = self.token[0], self.end - 1

    def expression(self, lowest: int) -> Expression:
        first = self.unary()
        rest: list[tuple[str, Expression]] = []
        while True:
            self.split_double_sign()
            operator = self.token
            level = _PRECEDENCE.get(operator, 0)
            if level < lowest:
                return Chain(first, rest) if rest else first
            if operator in _ASSIGNMENTS:
                if rest or not isinstance(first, Variable):
                    raise self.failure("attempted assignment to non-variable")
                self.advance()
                first = Assign(first, operator[:-1], self.nested(level))
            elif operator == "?":
                self.advance()
                then = self.nested(1)
                self.expect(":", "`:' expected for conditional expression")
                first, rest = Choice(Chain(first, rest) if rest else first, then, self.nested(level)), []
            else:
                self.advance()
                rest.append((operator, self.nested(level) if operator == "**" else self.expression(level + 1)))

    def nested(self, lowest: int) -> Expression:
        self.depth += 1
        if self.depth > self.budget.limits.max_depth:
            raise self.budget.too_deep()
        tree = self.expression(lowest)
        self.depth -= 1
        return tree

    def unary(self) -> Expression:
        if self.token in ("++", "--") and _NAME_AHEAD.match(self.text, self.end):
            amount = 1 if self.token == "++" else -1
            self.advance()
            return Increment(self.variable(), amount, gives_old_value=False)
        self.split_double_sign()
        token = self.token
        if token in ("-", "+", "!", "~"):
            self.advance()
            return Unary(token, self.nested(len(_LEVELS) + 1))
        if token == "(":
            self.advance()
            tree = self.nested(1)
            self.expect(")", "missing `)'")
            return Unary("+", tree) if isinstance(tree, Variable) else tree
        if token == OPERAND and self.with_operands:
            self.advance()
            self.numeric_operands.append(self.operand_count)
            self.operand_count += 1
            return Operand(self.operand_count - 1)
        if "0" <= token[:1] <= "9":
            number = self.number(token)
            self.advance()
            return number
        if not (token.isascii() and token.isidentifier()):
            raise self.failure("syntax error: operand expected")
        variable = self.variable()
        if self.token in ("++", "--"):
            amount = 1 if self.token == "++" else -1
            self.advance()
            return Increment(variable, amount, gives_old_value=True)
        return variable

    def variable(self) -> Variable:
        variable = Variable(self.token, None, self.operand_count)
        if self.text.startswith("[", self.end):
            depth = 0
            for bracket in _BRACKET.finditer(self.text, self.end):
                depth += (bracket[0] == "[") - (bracket[0] == "]")
                if not depth:
                    break
            else:
                raise self.failure("bad array subscript")
            variable.subscript = self.text[self.end + 1 : bracket.start()]
            self.operand_count += variable.subscript.count(OPERAND)
            self.end = bracket.end()
        self.advance()
        return variable

    def number(self, token: str) -> int:
        if len(token) > _LONGEST_NUMBER:
            raise self.failure("number too long")
        if token.isdigit() and token[0] != "0":
            return wrap(int(token))
        prefix, has_base, digits = token.partition("#")
        if has_base:
            if not prefix.isdigit() or prefix[0] == "0" or not 2 <= int(prefix) <= 64:
                raise self.failure("invalid arithmetic base")
            if not digits:
                raise self.failure("invalid integer constant")
            base = int(prefix)
        elif token[:2] in ("0x", "0X"):
            base, digits = 16, token[2:]
        else:
            base, digits = 8 if token[0] == "0" else 10, token
        number = 0
        for digit in digits.lower() if base <= 36 else digits:
            if not 0 <= _DIGITS.find(digit) < base:
                raise self.failure("value too great for base")
            number = wrap(number * base + _DIGITS.index(digit))
        return number
