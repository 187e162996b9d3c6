"""Compiles bc's tokens, one line of statements or one definition at a time."""

import operator
import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import TypeVar

from shell.commands.bc import code
from shell.commands.bc.code import Operator
from shell.commands.bc.lexer import END, Lexer
from shell.commands.bc.machine import Expression, Function, Halt, Jump, Line, Local, Machine, Statement
from shell.commands.bc.numbers import ZERO, Arithmetic
from shell.costs import BC_TOKEN_COST

T = TypeVar("T")

# Unlike in C, assignment binds tighter than comparison, and `!` looser.
_OR, _AND, _COMPARISON, _SUM, _PRODUCT, _POWER, _UNARY = range(1, 8)
_BINARY: dict[str, tuple[int, Operator]] = {
    "<": (_COMPARISON, code.comparison(operator.lt)),
    "<=": (_COMPARISON, code.comparison(operator.le)),
    ">": (_COMPARISON, code.comparison(operator.gt)),
    ">=": (_COMPARISON, code.comparison(operator.ge)),
    "==": (_COMPARISON, code.comparison(operator.eq)),
    "!=": (_COMPARISON, code.comparison(operator.ne)),
    "+": (_SUM, Arithmetic.add),
    "-": (_SUM, Arithmetic.subtract),
    "*": (_PRODUCT, Arithmetic.multiply),
    "/": (_PRODUCT, Arithmetic.divide),
    "%": (_PRODUCT, Arithmetic.modulo),
    "^": (_POWER, Arithmetic.power),
}
_LOGICAL = (("&&", _AND, code.all_of), ("||", _OR, code.any_of))
_ASSIGNMENTS: dict[str, Operator | None] = {"=": None, **{f"{symbol}=": _BINARY[symbol][1] for symbol in "+-*/%^"}}
_INCREMENTS: dict[str, Operator] = {"++": Arithmetic.add, "--": Arithmetic.subtract}
_BUILT_IN = {"sqrt": Arithmetic.square_root, "length": Arithmetic.length, "scale": Arithmetic.scale_of}
_SETTINGS = frozenset({"scale", "ibase", "obase"})
_UNSUPPORTED = frozenset({"limits", "warranty", "history", "random"})
_STATEMENT_WORDS = frozenset({"if", "while", "for", "break", "continue", "return", "print", "halt", "quit", "{"})
_RESERVED = {"define", "auto", "else", "void", "read", "last", *_BUILT_IN, *_SETTINGS, *_UNSUPPORTED, *_STATEMENT_WORDS}
_NUMBER_STARTS = frozenset("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ.")
_ESCAPE = re.compile(r"\\(.?)", re.DOTALL)
_ESCAPED = dict(zip("abfnrtq\\", '\a\b\f\n\r\t"\\', strict=True))
_DESCRIPTIONS = {
    END: "the input must end with a newline and close its braces",
    "\n": "unexpected end of line",
    "\r": "carriage return; remove them with tr -d '\\r'",
    '"': "unclosed string",
    "/*": "unclosed comment",
    **{word: f"'{word}' is not supported" for word in _UNSUPPORTED},
}

_LONGEST_NAME = 200
#: Tokens are charged for in batches of this many, and running as many counts as a step.
_TOKEN_BATCH = 128
_LEVELS_PER_STACK = 32


class BadSyntax(Exception):
    """bc reports it, runs none of the line or block that holds it, and reads on."""


class Parser:
    def __init__(self, lexer: Lexer, machine: Machine) -> None:
        self._tokens = lexer.tokens()
        self._machine = machine
        self._token = "\n"
        self._pushed_back: list[str] = []
        self._count = self._depth = self._height = self._braces = self._loops = 0
        self._in_function = False
        self._operands: Iterator[int] | None = None
        #: The last expression that was an assignment with no brackets around it. As a statement, it prints nothing.
        self._bare_assignment: Expression | None = None

    def next_line(self, *, with_operands: bool = False) -> Line | None:
        """None at the end. Definitions take effect at once. `with_operands` leaves numbers to `Machine.operands`."""
        self._operands = count() if with_operands else None
        self._depth = self._height = self._braces = self._loops = 0
        self._in_function = False
        self._advance()
        if self._token == END:
            return None
        while self._accept("define"):
            self._definition()
        statements = self._statements((";",))
        if self._token != "\n":
            raise self._unexpected()
        return Line(code.block(statements), self._height)

    def recover(self) -> None:
        """After bad syntax, skip to the end of the line on which all braces are closed."""
        while self._token != END and (self._token != "\n" or self._braces > 0):
            self._braces += (self._token == "{") - (self._token == "}")
            self._advance()

    def _advance(self) -> str:
        token = self._token
        self._token = self._pushed_back.pop() if self._pushed_back else next(self._tokens, END)
        self._count += 1
        if not self._count % _TOKEN_BATCH:
            self._machine.budget.charge(_TOKEN_BATCH * BC_TOKEN_COST)
            self._machine.code_size += _TOKEN_BATCH * BC_TOKEN_COST
            self._machine.budget.checkpoint()
        if len(token) > BC_TOKEN_COST:
            self._machine.code_size += len(token)
            self._machine.budget.checkpoint()
        return token

    def _accept(self, token: str) -> bool:
        if self._token != token:
            return False
        self._advance()
        return True

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise self._unexpected()

    def _unexpected(self) -> BadSyntax:
        if self._token.rstrip("0123456789") == "e":
            return BadSyntax("there is no exponent notation; write 1e3 as 1*10^3")
        return BadSyntax(_DESCRIPTIONS.get(self._token) or f"unexpected '{self._token[:40]}'")

    def _name(self) -> str:
        if not "a" <= self._token[:1] <= "z" or self._token in _RESERVED:
            raise self._unexpected()
        if len(self._token) > _LONGEST_NAME:
            raise BadSyntax(f"a name may have {_LONGEST_NAME} characters at most")
        return self._advance()

    def _list_of(self, item: Callable[[], T]) -> list[T]:
        items = [item()]
        while self._accept(","):
            items.append(item())
        return items

    def _deeper(self, parse: Callable[..., T], *args: int) -> T:
        self._depth += 1
        if self._depth > self._height:
            self._height = self._depth
            if self._depth > self._machine.budget.limits.max_depth:
                raise self._machine.budget.too_deep()
        if self._depth % _LEVELS_PER_STACK:
            parsed = parse(*args)
        else:
            parsed = self._machine.context.scheduler.on_fresh_stack(lambda: parse(*args))
        self._depth -= 1
        return parsed

    def _steps_since(self, start: int) -> int:
        return 1 + (self._count - start) // _TOKEN_BATCH

    def _definition(self) -> None:
        start, is_void, name = self._count, self._accept("void"), self._name()
        self._machine.functions.pop(name, None)
        self._expect("(")
        parameters = [] if self._token == ")" else self._list_of(self._local)
        self._expect(")")
        self._accept("\n")
        self._expect("{")
        self._braces += 1
        while self._accept("\n"):
            pass
        autos = self._list_of(self._local) if self._accept("auto") else []
        if len({(local.name, local.is_array) for local in parameters + autos}) < len(parameters + autos):
            raise BadSyntax("duplicate parameter or auto variable names")
        self._in_function = True
        body = self._rest_of_block()
        self._in_function = False
        steps = self._steps_since(start)
        self._machine.functions[name] = Function(parameters, autos, body, is_void, self._height, steps)
        self._machine.definitions += 1

    def _local(self) -> Local:
        by_reference, name = self._accept("*"), self._name()
        if is_array := by_reference or self._token == "[":
            self._expect("[")
            self._expect("]")
        return Local(name, is_array, by_reference)

    def _statements(self, separators: tuple[str, ...]) -> list[Statement]:
        statements = []
        while True:
            if self._token not in (";", "\n", "}"):
                statements.append(self._statement())
            if self._token not in separators:
                return statements
            self._advance()

    def _rest_of_block(self) -> Statement:
        statements = self._statements((";", "\n"))
        self._expect("}")
        self._braces -= 1
        return code.block(statements)

    def _statement(self) -> Statement:
        if self._token in _STATEMENT_WORDS:
            return self._deeper(self._keyword_statement)
        if self._at_string():
            return code.text(self._advance()[1:-1])
        expression = self._expression()
        return code.silent(expression) if expression is self._bare_assignment else code.shown(expression, "\n")

    def _at_string(self) -> bool:
        return len(self._token) > 1 and self._token[0] == '"'

    def _keyword_statement(self) -> Statement:
        if self._token == "quit":  # It acts when it is read, even in a branch that is not taken.
            raise Halt
        match word := self._advance():
            case "{":
                self._braces += 1
                return self._rest_of_block()
            case "if":
                condition, then = self._bracketed(), self._body()
                return code.branch(condition, then, self._body() if self._accept("else") else code.jump(None))
            case "while" | "for":
                return self._loop(word)
            case "print":
                return code.block(self._list_of(self._printed))
            case "halt":
                return code.halt
            case "return":
                return self._returned()
        if not self._loops:
            raise BadSyntax(f"{word} outside a loop")
        return code.jump(Jump.BREAK if word == "break" else Jump.CONTINUE)

    def _body(self) -> Statement:
        self._accept("\n")
        return self._statement()

    def _loop(self, word: str) -> Statement:
        start = self._count
        first: Expression
        advance: Expression
        if word == "while":
            first, condition, advance = code.one, self._bracketed(), code.one
        else:
            self._expect("(")
            first, condition, advance = self._clause(";"), self._clause(";"), self._clause(")")
        self._loops += 1
        body = self._body()
        self._loops -= 1
        return code.loop(first, condition, advance, body, self._steps_since(start))

    def _clause(self, end: str) -> Expression:
        expression = code.one if self._token == end else self._expression()
        self._expect(end)
        return expression

    def _printed(self) -> Statement:
        if self._at_string():
            return code.text(_ESCAPE.sub(lambda match: _ESCAPED.get(match[1], ""), self._advance()[1:-1]))
        return code.shown(self._expression(), "")

    def _returned(self) -> Statement:
        if not self._in_function:
            raise BadSyntax("return outside a function")
        return code.jump(ZERO) if self._token in (";", "\n", "}", "else") else self._expression()

    def _bracketed(self) -> Expression:
        self._expect("(")
        expression = self._deeper(self._expression)
        self._expect(")")
        self._bare_assignment = None
        return expression

    def _expression(self, level: int = _OR) -> Expression:
        """An expression whose operators all bind at least as tightly as `level`."""
        expression = self._operand()
        if self._token in _BINARY:
            operators, operands = [], []
            while (found := _BINARY.get(self._token)) and found[0] >= level:
                self._advance()
                operators.append(found[1])
                is_power = found[0] == _POWER  # The only one that groups to the right.
                operands.append(self._deeper(self._expression, _POWER) if is_power else self._expression(found[0] + 1))
            expression = code.chain(expression, operators, operands)
        for symbol, symbol_level, combine in _LOGICAL:
            if self._token == symbol and symbol_level >= level:
                operands = [expression]
                while self._accept(symbol):
                    operands.append(self._expression(symbol_level + 1))
                expression = combine(operands)
        return expression

    def _operand(self) -> Expression:
        token = self._token
        if token[:1] in _NUMBER_STARTS and token != ".":
            self._advance()
            return code.Literal(token) if self._operands is None else code.operand(next(self._operands))
        if token == "(":
            return self._bracketed()
        if self._accept("-"):
            return code.unary(Arithmetic.negate, self._deeper(self._expression, _UNARY))
        if self._accept("!"):
            return code.logical_not(self._deeper(self._expression, _COMPARISON))
        if token in _INCREMENTS:
            self._advance()
            return code.Assignment(self._place(self._place_name()), _INCREMENTS[token], code.one)
        if self._accept("read"):
            self._expect("(")
            self._expect(")")
            return code.read
        name = self._advance() if token in _BUILT_IN else self._place_name()
        if name in _BUILT_IN and (self._token == "(" or name not in _SETTINGS):
            return code.unary(_BUILT_IN[name], self._bracketed())
        if name not in _RESERVED and self._accept("("):
            arguments = [] if self._token == ")" else self._deeper(lambda: self._list_of(self._argument))
            self._expect(")")
            return code.Call(name, arguments)
        return self._use_of(self._place(name))

    def _use_of(self, place: code.Place) -> Expression:
        if self._token in _INCREMENTS:
            return code.Assignment(place, _INCREMENTS[self._advance()], code.one, gives_old=True)
        if self._token not in _ASSIGNMENTS:
            return place
        assignment = code.Assignment(place, _ASSIGNMENTS[self._advance()], self._deeper(self._expression, _SUM))
        self._bare_assignment = assignment
        return assignment

    def _place_name(self) -> str:
        if self._accept(".") or self._accept("last"):
            return "last"
        return self._advance() if self._token in _SETTINGS else self._name()

    def _place(self, name: str) -> code.Place:
        if name in _SETTINGS:
            return code.Setting(name)
        if name == "last" or not self._accept("["):
            return code.Variable(name)
        subscript = self._deeper(self._expression)
        self._expect("]")
        return code.Element(name, subscript)

    def _argument(self) -> Expression | str:
        """An expression, or the name in `name[]`. It takes two tokens of lookahead to tell."""
        if "a" <= self._token[:1] <= "z" and self._token not in _RESERVED:
            seen = [self._advance()]
            if self._token == "[":
                seen.append(self._advance())
                if self._accept("]"):
                    return seen[0]
            self._pushed_back += reversed([*seen[1:], self._token])
            self._token = seen[0]
        return self._expression()
