"""Parses yq's language. It refuses what yq would group differently from jq, as `a * b + c`, which is `a * (b + c)`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from shell.budget import Budget
from shell.commands.data.yq.values import resolve
from shell.errors import CommandError

ASSIGNMENTS = ("=", "|=", "+=", "-=", "*=")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
ARITHMETIC = ("+", "-", "*", "*+", "/", "%")
#: In yq, operators of one level group to the right.
_YQ_LEVELS = [(",",), ("or", "and"), ("|",), (*ASSIGNMENTS, *COMPARISONS, "as"), (*ARITHMETIC, "//")]
_USUAL_LEVELS = [
    ("|",),
    (",",),
    (*ASSIGNMENTS, "as"),
    ("//",),
    ("or",),
    ("and",),
    COMPARISONS,
    ("+", "-"),
    ARITHMETIC[2:],
]
_YQ = {operator: level for level, operators in enumerate(_YQ_LEVELS) for operator in operators}
_USUAL = {operator: level for level, operators in enumerate(_USUAL_LEVELS) for operator in operators}
#: `a + (b - c)` is `(a + b) - c`.
_ASSOCIATIVE = {*((each, each) for each in ("|", ",", "or", "and", "//", "+", "*", "*+")), ("+", "-"), ("*", "/")}

_SPACE = re.compile(r"(?:\s+|#.*)*")
_OPERATOR = re.compile(r"\|=|[-+*=!<>]=|//|\*\+(?=\s)|[-+*/%|,=<>]|(?:and|or|as)\b")
_KEY = re.compile(r"""\.([^\s;{}:\[\],|.()=!"?]+)""")
_OPERATOR_IN_KEY = re.compile(r"[*<>%]|.\+|//").search
_NUMBER = re.compile(r"-?(?:0x[0-9a-fA-F]+|[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)")
_NAME = re.compile(r"[@$]?[A-Za-z_]\w*|~")
_VARIABLE_NAME = re.compile(r"[^()\s]+")
_STRING_PART = re.compile(r'[^"\\]+|\\[^(]', re.DOTALL)
_ESCAPES = {'\\"': '"', "\\\\": "\\", "\\n": "\n", "\\t": "\t", "\\r": "\r"}
USE_JQ = "for jq's language, use yq -o json | jq"


class Expression(NamedTuple):
    #: An operator, a function's name with `()`, or one of the words that `_Parser` gives.
    kind: str
    parts: tuple[Expression, ...] = ()
    value: Any = None
    is_bracketed: bool = False

    def walk(self) -> Iterator[Expression]:
        yield self
        for part in self.parts:
            yield from part.walk()


SELF = Expression("self")


def parse(text: str, budget: Budget) -> Expression:
    parser = _Parser(text, budget)
    if parser.is_at_end():
        return SELF
    expression = parser.expression()
    if not parser.is_at_end():
        raise parser.unexpected()
    return expression


def _literal(value: Any) -> Expression:
    return Expression("literal", value=value)


class _Parser:
    def __init__(self, text: str, budget: Budget) -> None:
        self.text = text
        self.budget = budget
        self.position = 0

    def is_at_end(self) -> bool:
        self._match(_SPACE)
        return self.position == len(self.text)

    def unexpected(self) -> CommandError:
        rest = self.text[self.position : self.position + 30]
        return CommandError(f"'{rest}' is not supported here; {USE_JQ}" if rest else "the expression ends too soon")

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.position):
            self.position = found.end()
        return found

    def _take(self, word: str, *, after_space: bool = True) -> bool:
        if after_space:
            self._match(_SPACE)
        is_there = self.text.startswith(word, self.position)
        self.position += len(word) * is_there
        return is_there

    def _expect(self, word: str) -> None:
        if not self._take(word):
            raise self.unexpected()

    def _up_to(self, closer: str) -> Expression:
        inner = self.expression()
        self._expect(closer)
        return inner

    def expression(self, least: int = 0) -> Expression:
        left = self._operand()
        while not self.is_at_end() and (found := _OPERATOR.match(self.text, self.position)) and _YQ[found[0]] >= least:
            operator, self.position = found[0], found.end()
            left = self._binding(left) if operator == "as" else _binary(operator, left, self.expression(_YQ[operator]))
        return left

    def _binding(self, source: Expression) -> Expression:
        self._expect("$")
        if not (name := self._match(_NAME)):
            raise self.unexpected()
        if not self._take("ireduce"):
            return Expression("as", (source,), name[0])
        self._expect("(")
        return Expression("ireduce", (source, self._up_to(";"), self._up_to(")")), name[0])

    def _operand(self) -> Expression:
        self.budget.checkpoint()
        self._match(_SPACE)
        operand = self._primary()
        while step := self._step(operand):
            operand = step
            self._take("?", after_space=False)
        return operand

    def _step(self, subject: Expression) -> Expression | None:
        if found := self._match(_KEY):
            if _OPERATOR_IN_KEY(name := found[1]):
                raise CommandError(f'to yq, .{name} is one key: put spaces around an operator, or write .["{name}"]')
            return Expression(
                "get", (subject, _literal(int(name) if name.isdecimal() and name == str(int(name)) else name))
            )
        if self._take('."', after_space=False):
            return Expression("get", (subject, self._string()))
        if not (self._take(".[", after_space=False) or self._take("[", after_space=False)):
            return None
        if self._take("]"):
            return Expression("each", (subject,))
        start = _literal(None) if self.text.startswith(":", self.position) else self.expression()
        if self._take(":"):
            return Expression("slice", (subject, start, _literal(None) if self._take("]") else self._up_to("]")))
        self._expect("]")
        return Expression("get", (subject, start))

    def _primary(self) -> Expression:
        if self._take(".."):
            return Expression("descend")
        if self.text.startswith(".", self.position):
            is_step = _KEY.match(self.text, self.position) or self.text.startswith(('."', ".["), self.position)
            self.position += not is_step
            return SELF
        if self._take('"'):
            return self._string()
        if self._take("("):
            return self._up_to(")")._replace(is_bracketed=True)
        if self._take("["):
            return Expression("list", () if self._take("]") else (self._up_to("]"),))
        if self._take("{"):
            return self._map()
        if found := self._match(_NUMBER):
            return _literal(resolve(found[0]))
        if not (found := self._match(_NAME)):
            raise self.unexpected()
        return self._named(found[0])

    def _named(self, name: str) -> Expression:
        if name in ("true", "false", "null", "~"):
            return _literal(resolve(name))
        if name.startswith("$"):
            return Expression("variable", value=name[1:])
        if name in ("if", "reduce", "foreach", "try", "def"):
            raise CommandError(f"yq has no '{name}'; {USE_JQ}")
        arguments = []
        if self._take("("):
            if name in ("env", "strenv") and (variable := self._match(_VARIABLE_NAME)):
                self._expect(")")
                return Expression(name, value=variable[0])
            while not self._take(")"):
                arguments.append(self.expression())
                self._take(";")
        return Expression(f"{name}()", tuple(arguments))

    def _map(self) -> Expression:
        parts: list[Expression] = []
        while not self._take("}"):
            if parts:
                self._expect(",")
            parts.append(self.expression(_YQ["or"]))
            if parts[-1].kind.endswith("()") and not parts[-1].parts and not parts[-1].is_bracketed:
                raise CommandError(f'a key needs its quotes in yq: {{"{parts[-1].kind[:-2]}": …}}')
            self._expect(":")
            parts.append(self.expression(_YQ["or"]))
        return Expression("map", tuple(parts))

    def _string(self) -> Expression:
        parts: list[Expression] = []
        pieces: list[str] = []
        while not self._take('"', after_space=False):
            if self._take("\\(", after_space=False):
                parts += [_literal("".join(pieces)), self._up_to(")")]
                pieces = []
            elif found := self._match(_STRING_PART):
                pieces.append(_ESCAPES.get(found[0], found[0]))
            else:
                raise CommandError("a string has no closing quote")
        last = _literal("".join(pieces))
        return Expression("text", (*parts, last)) if parts else last


def _binary(operator: str, left: Expression, right: Expression) -> Expression:
    for part in (left, right):
        if part.kind in _USUAL and not part.is_bracketed:
            is_tighter = _USUAL[part.kind] > _USUAL[operator]
            if not is_tighter and (operator, part.kind) not in _ASSOCIATIVE:
                first, second = (part.kind, operator) if part is left else (operator, part.kind)
                raise CommandError(f"yq and jq group 'a {first} b {second} c' differently; add parentheses")
    return Expression(operator, (left, right))
