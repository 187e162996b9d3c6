"""`test` and `[`."""

from shell.builtins.arguments import integer
from shell.errors import CommandError
from shell.interp.predicates import BINARY, NUMERIC, UNARY
from shell.interp.processes import Process
from shell.sharing.pacing import keep_pace

_EQUALITY = {"=": True, "==": True, "!=": False}
_BINARY_OPERATORS = frozenset({*_EQUALITY, *NUMERIC, *BINARY})


def run_bracket(process: Process, args: list[str]) -> int:
    if not args or args.pop() != "]":
        raise CommandError("missing `]'", 2)
    return 0 if _by_count(process, args) else 1


def run_test(process: Process, args: list[str]) -> int:
    return 0 if _by_count(process, args) else 1


def _by_count(process: Process, args: list[str]) -> bool:
    """Up to four arguments, POSIX decides by their number, so that `[ ! = x ]` compares."""
    count = len(args)
    if count == 3 and args[1] in _BINARY_OPERATORS:
        return _binary(process, args[0], args[1], args[2])
    if count < 2:
        return bool(count and args[0])
    if count == 2 and args[0] in UNARY:
        return UNARY[args[0]](process, args[1])
    if count == 3 and args[1] in ("-a", "-o"):
        return bool(args[0] and args[2] if args[1] == "-a" else args[0] or args[2])
    if count <= 4 and args[0] == "!":
        return not _by_count(process, args[1:])
    if count in (3, 4) and args[0] == "(" and args[-1] == ")":
        return _by_count(process, args[1:-1])
    if count <= 3:
        raise CommandError(f"{args[count - 2]}: {'unary' if count == 2 else 'binary'} operator expected", 2)
    return _Expression(process, args).whole()


def _binary(process: Process, left: str, operator: str, right: str) -> bool:
    if operator in _EQUALITY:
        return (left == right) is _EQUALITY[operator]
    if operator in BINARY:
        return BINARY[operator](process, left, right)
    first, second = integer(left), integer(right)
    if first is None or second is None:
        raise CommandError(f"{left if first is None else right}: integer expression expected", 2)
    return NUMERIC[operator](first, second)


class _Expression:
    """Longer tests, with `-a`, `-o`, `!` and parentheses."""

    def __init__(self, process: Process, args: list[str]) -> None:
        self.process = process
        self.rest = args[::-1]

    def whole(self) -> bool:
        result = self.disjunction(0)
        if self.rest:
            raise CommandError("too many arguments", 2)
        return result

    def accept(self, word: str) -> bool:
        found = bool(self.rest) and self.rest[-1] == word
        if found:
            self.rest.pop()
        return found

    def disjunction(self, depth: int) -> bool:
        result = self.conjunction(depth)
        while self.accept("-o"):
            result |= self.conjunction(depth)
        return result

    def conjunction(self, depth: int) -> bool:
        result = self.term(depth)
        while self.accept("-a"):
            result &= self.term(depth)
        return result

    def term(self, depth: int) -> bool:
        keep_pace()
        rest, budget = self.rest, self.process.budget
        if depth > budget.limits.max_depth:
            raise budget.too_deep()
        if not rest:
            raise CommandError("argument expected", 2)
        if self.accept("!"):
            return not self.term(depth + 1)
        if self.accept("("):
            result = self.disjunction(depth + 1)
            if not self.accept(")"):
                raise CommandError("`)' expected", 2)
            return result
        if len(rest) >= 3 and rest[-2] in _BINARY_OPERATORS:
            return _binary(self.process, rest.pop(), rest.pop(), rest.pop())
        if len(rest) >= 2 and rest[-1] in UNARY:
            return UNARY[rest.pop()](self.process, rest.pop())
        return rest.pop() != ""
