"""Parses expressions, by precedence climbing."""

from collections.abc import Callable
from enum import IntEnum
from typing import TypeVar

from shell.commands.awk import nodes
from shell.commands.awk.compiler import BUILTINS
from shell.commands.awk.lexer import Lexer, unescape
from shell.commands.awk.nodes import Expression
from shell.commands.awk.values import literal_number
from shell.scheduler import Scheduler

T = TypeVar("T")
_LEVELS_PER_STACK = 20
_TARGETS = (nodes.Variable, nodes.Field, nodes.Element)
_ASSIGNMENTS = frozenset(("=", "+=", "-=", "*=", "/=", "%=", "^="))


class Level(IntEnum):
    """How tightly an operator binds."""

    CONDITIONAL, OR, AND, IN, MATCH, COMPARISON, PIPE, CONCATENATION, SUM, PRODUCT, UNARY, POWER = range(12)


_LEVELS = {
    "?": Level.CONDITIONAL,
    "||": Level.OR,
    "&&": Level.AND,
    "in": Level.IN,
    **dict.fromkeys(("~", "!~"), Level.MATCH),
    **dict.fromkeys(("<", "<=", "==", "!=", ">=", ">"), Level.COMPARISON),
    "|": Level.PIPE,
    **dict.fromkeys(("name", "number", "string", "$", "(", "!", "++", "--", "getline"), Level.CONCATENATION),
    **dict.fromkeys("+-", Level.SUM),
    **dict.fromkeys("*/%", Level.PRODUCT),
    "^": Level.POWER,
}


class ExpressionParser(Lexer):
    def __init__(self, source: str, scheduler: Scheduler) -> None:
        super().__init__(source)
        self.scheduler = scheduler
        self.depth = 0
        #: Among the items of a print, `>` and `|` redirect.
        self.printing = False

    def nested(self, parse: Callable[[], T]) -> T:
        budget = self.scheduler.budget
        budget.checkpoint()
        self.depth += 1
        if self.depth > budget.limits.max_depth:
            raise budget.too_deep()
        result = parse() if self.depth % _LEVELS_PER_STACK else self.scheduler.on_fresh_stack(parse)
        self.depth -= 1
        return result

    def expression(self, lowest: int = Level.CONDITIONAL) -> Expression:
        return self.nested(lambda: self._climb(lowest))

    def expressions(self) -> list[Expression]:
        items = [self.expression()]
        while self.accept(","):
            self.skip_newlines()
            items.append(self.expression())
        return items

    def array(self) -> nodes.Variable | nodes.Element:
        """A name with any subscripts."""
        result: nodes.Variable | nodes.Element = nodes.Variable(self.name())
        while self.accept("["):
            result = nodes.Element(result, self._enclosed("]"))
        return result

    def name(self) -> str:
        if self.text in BUILTINS:
            raise self.error(f"`{self.text}' is a built-in function, and cannot be used as a name")
        return self.expect("name")

    def _enclosed(self, closer: str) -> list[Expression]:
        printing, self.printing = self.printing, False
        items = self.expressions()
        self.printing = printing
        self.expect(closer)
        return items

    def _climb(self, lowest: int) -> Expression:
        left = self._unary()
        # As in gawk, `a && b = c` assigns to b, but `a + b = c` is a mistake.
        if self.kind in _ASSIGNMENTS and lowest <= Level.PIPE and isinstance(left, _TARGETS):
            return nodes.Assignment(left, self.advance()[:-1], self.expression())
        while (level := _LEVELS.get(self.kind, -1)) >= lowest and not (self.printing and self.kind in (">", "|")):
            left = self._infix(left, level)
        return left

    def _infix(self, left: Expression, level: int) -> Expression:
        if level == Level.CONCATENATION:
            parts: list[Expression] = left.parts if isinstance(left, nodes.Concatenation) else [left]
            parts.append(self.expression(Level.SUM))
            return nodes.Concatenation(parts)
        if level == Level.COMPARISON and isinstance(left, nodes.Comparison):
            raise self.unexpected()
        operator = self.advance()
        match level:
            case Level.CONDITIONAL:
                self.skip_newlines()
                if_true = self.expression()
                self.expect(":")
                self.skip_newlines()
                return nodes.Conditional(left, if_true, self.expression())
            case Level.OR | Level.AND:
                self.skip_newlines()
                operands = left.operands if isinstance(left, nodes.Logical) and left.operator == operator else [left]
                operands.append(self.expression(level + 1))
                return nodes.Logical(operator, operands)
            case Level.IN:
                return nodes.Membership(left.items if isinstance(left, nodes.Group) else [left], self.array())
            case Level.MATCH:
                test = nodes.Match(left, self.expression(level + 1))
                return test if operator == "~" else nodes.Unary("!", test)
            case Level.COMPARISON:
                return nodes.Comparison(operator, left, self.expression(level + 1))
            case Level.PIPE:
                self.expect("getline")
                return nodes.Getline(self._getline_target(), nodes.Redirection("|", left))
        right = self.expression(Level.UNARY if level == Level.POWER else level + 1)
        if operator in "/%" and isinstance(right, nodes.Constant) and right.value == 0:
            raise self.error("error: division by zero attempted")
        chain = left if isinstance(left, nodes.Arithmetic) else nodes.Arithmetic(left, [])
        chain.operations.append((operator, right))
        return chain

    def _unary(self) -> Expression:
        if self.kind in ("!", "-", "+"):
            operator, operand = self.advance(), self.expression(Level.UNARY)
            if operator == "-" and isinstance(operand, nodes.Constant) and isinstance(operand.value, float):
                return nodes.Constant(-operand.value)
            return nodes.Unary(operator, operand)
        operand = self._primary()
        if self.kind in ("++", "--") and isinstance(operand, _TARGETS):
            return nodes.PostIncrement(operand, 1.0 if self.advance() == "++" else -1.0)
        return operand

    def _primary(self) -> Expression:
        match self.kind:
            case "number":
                return nodes.Constant(literal_number(self.advance()))
            case "string":
                return nodes.Constant(unescape(self.advance()[1:-1]))
            case "/" | "/=":
                return nodes.Regex(self.read_regex())
            case "name" if self.text in BUILTINS:
                return self._builtin_call()
            case "name" if self.touches_parenthesis():
                return nodes.Call(self.advance(), self._arguments())
            case "name" | "$":
                return self._target()
            case "++" | "--":
                operator = self.advance()[0]
                return nodes.Assignment(self._target(), operator, nodes.Constant(1.0))
            case "(":
                self.advance()
                return nodes.Group(self._enclosed(")"))
            case "getline":
                self.advance()
                target = self._getline_target()
                source = nodes.Redirection("<", self.expression(Level.SUM)) if self.accept("<") else None
                return nodes.Getline(target, source)
        raise self.unexpected()

    def _target(self) -> nodes.Target:
        if not self.accept("$"):
            return self.array()
        return nodes.Field(self.nested(self._unary if self.kind in ("!", "-", "+") else self._primary))

    def _getline_target(self) -> nodes.Target | None:
        return self._target() if self.kind in ("name", "$") and self.text not in BUILTINS else None

    def _arguments(self) -> list[Expression]:
        self.expect("(")
        return [] if self.accept(")") else self._enclosed(")")

    def _builtin_call(self) -> Expression:
        name = self.advance()
        arguments = [] if name == "length" and self.kind != "(" else self._arguments()
        if not BUILTINS[name].fewest <= len(arguments) <= BUILTINS[name].most:
            raise self.error(f"{len(arguments)} is invalid as number of arguments for {name}")
        return nodes.BuiltinCall(name, arguments)
