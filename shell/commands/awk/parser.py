"""Parses rules, functions and statements."""

from shell.commands.awk import nodes
from shell.commands.awk.expression_parser import ExpressionParser, Level
from shell.commands.awk.nodes import Expression, Statement
from shell.commands.awk.runtime import SPECIALS
from shell.scheduler import Scheduler

_SECTIONS = ("BEGIN", "END", "BEGINFILE", "ENDFILE")
_TERMINATORS = (";", "\n", "}", "end")
_REDIRECTIONS = (">", ">>", "|")
#: The sections in which each jump is a mistake.
_MISPLACED = {"next": _SECTIONS, "nextfile": ("BEGIN", "END", "ENDFILE"), "return": (*_SECTIONS, "main")}


def parse(text: str, scheduler: Scheduler) -> nodes.Source:
    return _Parser(text, scheduler).program()


class _Parser(ExpressionParser):
    section = "main"
    #: Which of `break` and `continue` have somewhere to go.
    loop_jumps: tuple[str, ...] = ()

    def program(self) -> nodes.Source:
        source = nodes.Source({}, {})
        while self._skip_terminators() != "end":
            self.section = self.advance() if self.kind in (*_SECTIONS, "function") else "main"
            if self.section == "function":
                self._function(source.functions)
            else:
                item = self._rule() if self.section == "main" else self._block()
                source.sections.setdefault(self.section, []).append(item)
        if source.sections.keys() - {"BEGIN"}:
            source.sections.setdefault("main", [])  # The input is read, even with no rule for it.
        return source

    def _skip_terminators(self) -> str:
        while self.kind in (";", "\n"):
            self.advance()
        return self.kind

    def _function(self, functions: dict[str, nodes.Function]) -> None:
        if self.text in functions or self.text in SPECIALS:
            raise self.error(f"function name `{self.text}' previously defined")
        name = self.name()
        parameters: dict[str, None] = {}
        self.expect("(")
        while not self.accept(")"):
            if parameters:
                self.expect(",")
                self.skip_newlines()
            if self.text == name or self.text in parameters or self.text in SPECIALS:
                raise self.error(f"function `{name}': cannot use `{self.text}' as a parameter: the name is taken")
            parameters[self.name()] = None
        self.skip_newlines()
        functions[name] = nodes.Function(list(parameters), self._block())

    def _rule(self) -> Statement:
        if self.kind == "{":
            return self._block()
        pattern = self.expression()
        if self.accept(","):
            self.skip_newlines()
            pattern = nodes.Range(pattern, self.expression())
        if self.kind not in ("{", ";", "\n", "end"):
            raise self.unexpected()
        action = self._block() if self.kind == "{" else nodes.Print([nodes.RECORD], None, True)
        return nodes.If([(pattern, action)], None)

    def _block(self) -> nodes.Block:
        self.expect("{")
        block = self._statements_until("}")
        self.advance()
        return block

    def _statements_until(self, *closers: str) -> nodes.Block:
        statements = []
        while self._skip_terminators() not in closers:
            statements.append(self._statement())
        return nodes.Block(statements)

    def _statement(self) -> Statement:
        self.skip_newlines()
        return self.nested(self._any_statement)

    def _any_statement(self) -> Statement:
        match self.kind:
            case "{":
                return self._block()
            case ";":
                self.advance()
                return nodes.Block([])
            case "if":
                return self._if()
            case "while":
                return nodes.Loop(self._condition("while"), self._loop_body())
            case "do":
                self.advance()
                body = self._loop_body()
                self.skip_newlines()
                loop = nodes.Loop(self._condition("while"), body, tests_first=False)
                self.accept(";")
                return loop
            case "for":
                return self._for()
            case "switch":
                return self._switch()
        jumps = self.kind in ("break", "continue", "next", "nextfile", "return", "exit")
        statement = self._jump() if jumps else self._simple_statement()
        if self.kind not in _TERMINATORS:
            raise self.unexpected()
        self.accept(";")
        return statement

    def _condition(self, keyword: str) -> Expression:
        self.expect(keyword)
        self.expect("(")
        test = self.expression()
        self.expect(")")
        return test

    def _if(self) -> Statement:
        branches = []
        while True:
            branches.append((self._condition("if"), self._statement()))
            self.skip_newlines()
            if not self.accept("else"):
                return nodes.If(branches, None)
            self.skip_newlines()
            if self.kind != "if":
                return nodes.If(branches, self._statement())

    def _loop_body(self) -> Statement:
        outer, self.loop_jumps = self.loop_jumps, ("break", "continue")
        body = self._statement()
        self.loop_jumps = outer
        return body

    def _for(self) -> Statement:
        self.advance()
        self.expect("(")
        start = nodes.Block([]) if self.kind == ";" else self._simple_statement()
        match start:
            case nodes.Membership([nodes.Variable() as variable], array) if self.accept(")"):
                return nodes.ForIn(variable, array, self._loop_body())
        self.expect(";")
        self.skip_newlines()
        test = None if self.kind == ";" else self.expression()
        self.expect(";")
        self.skip_newlines()
        advance = None if self.kind == ")" else self._simple_statement()
        self.expect(")")
        return nodes.Block([start, nodes.Loop(test, self._loop_body(), advance)])

    def _switch(self) -> Statement:
        switch = nodes.Switch(self._condition("switch"), [])
        self.skip_newlines()
        self.expect("{")
        self.skip_newlines()
        outer, self.loop_jumps = self.loop_jumps, (*self.loop_jumps, "break")
        seen = set()
        while not self.accept("}"):
            label = None if self.accept("default") else self._case_label()
            if repr(label) in seen:
                raise self.error("duplicate case in switch body")
            seen.add(repr(label))
            self.expect(":")
            switch.cases.append((label, self._statements_until("case", "default", "}")))
        self.loop_jumps = outer
        return switch

    def _case_label(self) -> nodes.Constant | nodes.Regex:
        self.expect("case")
        self.accept("+")
        label = self.expression(Level.UNARY)
        if not isinstance(label, (nodes.Constant, nodes.Regex)):
            raise self.error("a case needs a number, a string or a regexp")
        return label

    def _jump(self) -> Statement:
        keyword = self.kind
        if keyword in ("break", "continue") and keyword not in self.loop_jumps:
            raise self.error(f"`{keyword}' is not allowed outside a loop")
        if self.section in _MISPLACED.get(keyword, ()):
            raise self.error(f"`{keyword}' is not allowed in a {self.section} action")
        self.advance()
        has_value = keyword in ("return", "exit") and self.kind not in _TERMINATORS
        return nodes.Jump(keyword, self.expression() if has_value else None)

    def _simple_statement(self) -> Statement:
        if self.kind in ("print", "printf"):
            return self._print()
        if not self.accept("delete"):
            return self.expression()
        enclosed = self.accept("(")
        target = self.array()
        if enclosed:
            self.expect(")")
        return nodes.Delete(target)

    def _print(self) -> Statement:
        keyword = self.advance()
        self.printing = True
        items = [] if self.kind in (*_TERMINATORS, *_REDIRECTIONS, ")") else self.expressions()
        destination = None
        if self.kind in _REDIRECTIONS:
            destination = nodes.Redirection(self.advance(), self.expression(Level.CONCATENATION))
        self.printing = False
        if len(items) == 1 and isinstance(items[0], nodes.Group):
            items = items[0].items
        if keyword == "print":
            return nodes.Print(items or [nodes.RECORD], destination, True)
        return nodes.Print([nodes.BuiltinCall("sprintf", items)], destination, False)
