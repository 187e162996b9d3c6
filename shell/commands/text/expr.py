"""expr, as in GNU coreutils."""

import operator
import re
from collections.abc import Callable

from shell.context import Context
from shell.errors import CommandError
from shell.sharing.pacing import keep_pace
from shell.text.patterns import Dialect, PatternError, compile_pattern

_INTEGER = re.compile(r"-?[0-9]+")
#: Python converts no more than 4,300 digits, and a product has twice as many as its factors.
_MAX_DIGITS = 2000
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_PRECEDENCE = {"|": 1, "&": 2, **dict.fromkeys(_COMPARISONS, 3), "+": 4, "-": 4, "*": 5, "/": 5, "%": 5, ":": 6}
_OPERAND_COUNTS = {"length": 1, "match": 2, "index": 2, "substr": 3}


def run_expr(context: Context, args: list[str]) -> int:
    tokens = args[1:] if args[:1] == ["--"] else args
    if not tokens:
        raise CommandError("missing operand", 2)
    value = _Evaluator(context, tokens).evaluate()
    context.stdout.write(value + "\n")
    return int(_is_null(value))


class _Evaluator:
    """Every value is text. Where `live` is false an operand is only read, as on the right of `1 | …`."""

    def __init__(self, context: Context, tokens: list[str]) -> None:
        self.context = context
        self.tokens = tokens
        self.position = 0
        self.depth = 0

    def evaluate(self) -> str:
        value = self._expression(1, live=True)
        if (extra := self._peek()) is not None:
            raise _syntax_error(f"unexpected argument ‘{extra}’")
        return value

    def _peek(self) -> str | None:
        return self.tokens[self.position] if self.position < len(self.tokens) else None

    def _take(self) -> str:
        if (token := self._peek()) is None:
            raise _syntax_error(f"missing argument after ‘{self.tokens[-1]}’")
        self.position += 1
        self.context.budget.checkpoint()
        return token

    def _expression(self, weakest: int, *, live: bool) -> str:
        left = self._operand(live)
        while (precedence := _PRECEDENCE.get(self._peek() or "", 0)) >= weakest:
            symbol = self._take()
            decided = symbol == ("&" if _is_null(left) else "|")
            right = self._expression(precedence + 1, live=live and not decided)
            if live:
                left = self._apply(symbol, left, right)
        return left

    def _operand(self, live: bool) -> str:
        keep_pace()
        token = self._take()
        if token == "+":
            return self._take()
        if token == ")":
            raise _syntax_error("unexpected ')'")
        if token != "(" and token not in _OPERAND_COUNTS:
            return token
        self.depth += 1
        if self.depth > self.context.budget.limits.max_depth:
            raise self.context.budget.too_deep()
        if self.depth % 8:
            value = self._nested(token, live)
        else:
            value = self.context.scheduler.on_fresh_stack(lambda: self._nested(token, live))
        self.depth -= 1
        return value

    def _nested(self, opener: str, live: bool) -> str:
        if opener != "(":
            operands = [self._operand(live) for _ in range(_OPERAND_COUNTS[opener])]
            return self._call(opener, *operands) if live else ""
        value = self._expression(1, live=live)
        if (closer := self._peek()) != ")":
            place = f"after ‘{self.tokens[-1]}’" if closer is None else f"instead of ‘{closer}’"
            raise _syntax_error(f"expecting ')' {place}")
        self.position += 1
        return value

    def _apply(self, symbol: str, left: str, right: str) -> str:
        if symbol == "|":
            return left if not _is_null(left) else "0" if _is_null(right) else right
        if symbol == "&":
            return "0" if _is_null(left) or _is_null(right) else left
        if symbol == ":":
            return self._match(left, right)
        if symbol in _COMPARISONS:
            return str(int(_COMPARISONS[symbol](_compare(left, right), 0)))
        return str(_calculate(symbol, _integer(left), _integer(right)))

    def _call(self, name: str, text: str, *others: str) -> str:
        if name == "length":
            return str(len(text))
        if name == "match":
            return self._match(text, others[0])
        if name == "index":
            wanted = set(others[0])
            return str(next((place for place, char in enumerate(text, 1) if char in wanted), 0))
        start, length = (_integer(other) if _INTEGER.fullmatch(other) else 0 for other in others)
        return text[start - 1 : start - 1 + length] if start > 0 and length > 0 else ""

    def _match(self, text: str, source: str) -> str:
        try:
            pattern = compile_pattern(source, Dialect.EXPR)
        except PatternError as error:
            raise CommandError(str(error), 2) from None
        found = pattern.match(self.context.budget, text)
        if pattern.groups:
            return (found and found[1]) or ""
        return str(found.end() if found else 0)


def _syntax_error(problem: str) -> CommandError:
    return CommandError(f"syntax error: {problem}", 2)


def _is_null(value: str) -> bool:
    return value != "-" and not value.removeprefix("-").strip("0")


def _integer(value: str) -> int:
    if not _INTEGER.fullmatch(value):
        raise CommandError("non-integer argument", 2)
    if len(value) > _MAX_DIGITS:
        raise CommandError(f"integers of more than {_MAX_DIGITS} digits are not supported; use bc", 2)
    return int(value)


def _compare(left: str, right: str) -> int:
    if _INTEGER.fullmatch(left) and _INTEGER.fullmatch(right):
        return _integer(left) - _integer(right)
    return (left > right) - (left < right)


def _calculate(symbol: str, left: int, right: int) -> int:
    if symbol in "+-":
        return left + right if symbol == "+" else left - right
    if symbol == "*":
        return left * right
    if not right:
        raise CommandError("division by zero", 2)
    quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
    return quotient if symbol == "/" else left - quotient * right
