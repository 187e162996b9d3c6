"""Turns a tree back into text, laid out as bash lays it out."""

from __future__ import annotations

from shell.sharing.pacing import keep_pace
from shell.syntax import nodes
from shell.syntax.heredocs import unquoted_delimiter
from shell.syntax.nodes import ArrayItem, Assignment, Command, FunctionDefinition, Redirect, Test, Word

_INDENT = "    "
#: bash prints each `elif` as an `if` one level further in, which is quadratic. Past this many, keep them as they are.
_MOST_NESTED_BRANCHES = 20


def unparse_function(node: FunctionDefinition) -> str:
    """As `declare -f` prints it, without the final newline."""
    printer = _Printer(one_line=False)
    printer.function(node)
    printer.documents_end()
    return "".join(printer.out)


def unparse(command: Command) -> str:
    """On one line, and so without the bodies of here-documents."""
    printer = _Printer(one_line=True)
    printer.command(command)
    return "".join(printer.out)


class _Printer:
    def __init__(self, *, one_line: bool) -> None:
        self.one_line = one_line
        self.out: list[str] = []
        self.write = self.out.append
        self.depth = 0
        self.documents: list[Redirect] = []

    def newline(self, then: str = "") -> None:
        self.documents_end()
        if self.one_line:
            self.write(then if self.out[-1].endswith(" ") else f" {then}")
        else:
            self.write(f"\n{_INDENT * self.depth}{then}")

    def documents_end(self) -> None:
        """Print the bodies of the here-documents on this line."""
        if self.documents:
            self.write("\n")
        for redirect in self.documents:
            self.write(f"{redirect.target.source}{unquoted_delimiter(redirect.delimiter)}\n")
        self.documents.clear()

    def semicolon(self, *, ends_line: bool = True) -> None:
        if self.out[-1] != " &" and not (ends_line and self.documents):
            self.write(";")

    def block(self, body: Command, closer: str, *, semicolon: bool = True) -> None:
        self.depth += 1
        self.newline()
        self.command(body)
        if semicolon:
            self.semicolon()
        self.depth -= 1
        self.newline(closer)

    def clause(self, keyword: str, condition: Command, then: str) -> None:
        self.write(f"{keyword} ")
        self.command(condition)
        self.semicolon(ends_line=False)
        self.write(f" {then}")

    def operator(self, operator: str) -> None:
        self.write(f" {operator}")
        self.documents_end()
        self.write(" ")

    def command(self, node: Command) -> None:
        keep_pace()
        match node:
            case nodes.Simple():
                elements = [*map(_element, [*node.assignments, *node.words]), *map(self.redirect, node.redirects)]
                self.write(" ".join(elements))
            case nodes.Pipeline():
                self.write(f"{node.timed}{node.timed and ' '}{'! ' * node.negated}")
                for index, stage in enumerate(node.stages):
                    if index:
                        self.operator("|")
                    self.command(stage)
            case nodes.AndOr():
                self.command(node.first)
                for operator, command in node.rest:
                    self.operator(operator)
                    self.command(command)
            case nodes.Background():
                self.command(node.command)
                self.write(" &")
            case nodes.Sequence():
                self.sequence(node.commands)
            case nodes.Redirected():
                self.command(node.command)
                self.redirects(node.redirects)
            case nodes.FunctionDefinition():
                self.write("function ")
                self.function(node)
            case _:
                self.compound(node)

    def compound(self, node: Command) -> None:
        match node:
            case nodes.Group():
                self.write("{ ")
                self.block(node.body, "}", semicolon=self.one_line)
            case nodes.Subshell():
                self.write("( ")
                self.command(node.body)
                self.documents_end()
                self.write(" )")
            case nodes.If():
                self.branches(node)
            case nodes.While():
                self.clause("until" if node.until else "while", node.condition, "do")
                self.block(node.body, "done")
            case nodes.For():
                words = '"$@"' if node.words is None else " ".join(word.source for word in node.words)
                self.loop(f"for {node.name} in {words};", node.body)
            case nodes.ArithmeticFor():
                three = [word.source.lstrip() or "1" for word in (node.start, node.condition, node.update)]
                self.loop(f"for (({'; '.join(three)}))", node.body)
            case nodes.Case():
                self.case(node)
            case nodes.ArithmeticCommand():
                self.write(f"(({node.text.source}))")
            case nodes.Conditional():
                self.write(f"[[ {_test(node.test)} ]]")
            case nodes.Unsupported():
                self.write(node.keyword)

    def sequence(self, commands: list[Command]) -> None:
        for index, command in enumerate(commands):
            if index and self.out[-1] == " &" and not self.documents:
                self.write(" ")
            elif index:
                self.semicolon()
                self.newline()
            self.command(command)

    def function(self, node: FunctionDefinition) -> None:
        body, redirects = node.body, []
        if isinstance(body, nodes.Redirected) and isinstance(body.command, nodes.Group):
            redirects, body = body.redirects, body.command
        self.write(f"{node.name} () ")
        self.newline()
        self.command(body if isinstance(body, nodes.Group) else nodes.Group(body))
        self.redirects(redirects)

    def loop(self, head: str, body: Command) -> None:
        self.write(head)
        self.newline("do")
        self.block(body, "done")

    def branches(self, node: nodes.If) -> None:
        branches, otherwise = node.branches, node.otherwise
        if 1 < len(branches) <= _MOST_NESTED_BRANCHES and self.depth < _MOST_NESTED_BRANCHES:
            branches, otherwise = branches[:1], nodes.If(branches[1:], otherwise)
        for index, (condition, body) in enumerate(branches):
            self.clause("elif" if index else "if", condition, "then")
            self.block(body, "")
        if otherwise is not None:
            self.write("else")
            self.block(otherwise, "")
        self.write("fi")

    def case(self, node: nodes.Case) -> None:
        self.write(f"case {node.subject.source} in ")
        self.depth += 1
        for clause in node.clauses:
            patterns = " | ".join(pattern.source for pattern in clause.patterns)
            self.newline(f"({patterns})" if clause.patterns[0].source == "esac" else f"{patterns})")
            if clause.body == nodes.Sequence([]):
                self.write("" if self.one_line else "\n")
                self.newline(clause.terminator)
            else:
                self.block(clause.body, clause.terminator, semicolon=False)
        self.depth -= 1
        self.newline("esac")

    def redirects(self, redirects: list[Redirect]) -> None:
        for redirect in redirects:
            self.write(f" {self.redirect(redirect)}")

    def redirect(self, redirect: Redirect) -> str:
        operator, target, descriptor = redirect.operator, redirect.target.source, redirect.descriptor
        usual = 0 if operator[0] == "<" else 1
        if isinstance(descriptor, str):
            prefix = f"{{{descriptor}}}"
        elif operator.endswith("&") and (target == "-" or target.removesuffix("-").isdecimal()):
            prefix = str(usual if descriptor is None else descriptor)
        else:
            prefix = "" if descriptor in (None, usual) else str(descriptor)
        if operator == "<<":
            if not self.one_line:
                self.documents.append(redirect)
            return (
                f"{prefix}<<{'-' * redirect.strips_tabs}{' ' * redirect.delimiter.startswith('-')}{redirect.delimiter}"
            )
        return f"{prefix}{operator}{target}" if operator.endswith("&") else f"{prefix}{operator} {target}"


def _element(element: Word | Assignment) -> str:
    if isinstance(element, Word) or isinstance(element.value, Word):
        return element.source
    target = element.name + ("" if element.subscript is None else f"[{element.subscript.source}]")
    return f"{target}{'+' * element.append}=({' '.join(map(_item, element.value))})"


def _item(item: ArrayItem) -> str:
    return item.value.source if item.key is None else f"[{item.key.source}]{'+' * item.append}={item.value.source}"


def _test(test: Test, within: str = "") -> str:
    match test:
        case nodes.UnaryTest():
            return f"{test.operator} {test.operand.source}"
        case nodes.BinaryTest():
            return f"{test.left.source} {test.operator} {test.right.source}"
        case nodes.NotTest():
            text, bare = f"! {_test(test.operand, '!')}", within != "!"
        case nodes.LogicalTest():
            text = f" {test.operator} ".join([_test(operand, test.operator) for operand in test.operands])
            bare = not within or (within, test.operator) == ("||", "&&")
    return text if bare else f"( {text} )"
