"""All that a command may do, told from its text. A scout that cannot run one passes over it by this."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

from shell.ahead import programs
from shell.ahead.lookout import Role
from shell.survey.arguments import Argument, argument_of, outline_of
from shell.survey.launchers import Program, launched_by
from shell.survey.setters import DECLARERS, ComputedName, arithmetic_operands, names_set_by
from shell.survey.tree import children_of
from shell.syntax import nodes

#: Functions are followed at each call, which could take for ever.
_MOST_NODES = 20_000
#: They tell the time, or differ in a scout.
_OPAQUE_NAMES = frozenset(
    ["SECONDS", "EPOCHSECONDS", "EPOCHREALTIME", "BASHPID", "BASH_COMMAND", "BASH_SUBSHELL", "_", "!"]
)
_CHANGING_SHELL = frozenset(["cd", "exit", "set", "shift", "shopt", "unset"])
_READERS = frozenset(["read", "mapfile", "readarray"])
_NEVER_FAILING = frozenset([":", "true", "echo", "printf", "continue", *DECLARERS])
_COMPARISONS = frozenset(["-eq", "-ne", "-lt", "-le", "-gt", "-ge"])
_PLAIN_PARTS = (nodes.Literal, nodes.Quoted, nodes.DoubleQuoted, nodes.Parameter)


@dataclass(slots=True)
class Effects:
    #: It polls, starts a job, or does what cannot be told. No scout enters a loop that has such a command.
    is_opaque: bool = False
    may_write: bool = False
    #: It may write, leave the loop or the shell, or change the shell in some way that is not listed here.
    is_barrier: bool = False
    may_continue: bool = False
    #: It has `local` or the like, whose reach depends on the function that it is in.
    declares: bool = False
    #: How many reads stand in it, and whether any may be made again and again.
    calls: int = 0
    repeats_calls: bool = False
    reads_input: bool = False
    #: The operands that would have it read its input if they came to `-` or to nothing, as in `cat $files`.
    inputs: list[Argument] = field(default_factory=list)
    assigned: set[str] = field(default_factory=set)
    #: Those of the `assigned` that may become arrays.
    arrays: set[str] = field(default_factory=set)
    #: The files that it may change. Each is text, or a word that does not depend on what it assigns.
    files: list[Argument] = field(default_factory=list)
    changes_any_file: bool = False

    @property
    def most_calls(self) -> float:
        return inf if self.repeats_calls else self.calls


class _Where(NamedTuple):
    in_subshell: bool = False
    in_function: bool = False
    #: The loops within the command that a `break` here could leave.
    loops: int = 0
    is_repeated: bool = False
    #: In a `while` that no `read` drives, which may be polling.
    is_open_ended: bool = False
    has_own_stdin: bool = False


def effects_of(
    node: nodes.Command, functions: Mapping[str, nodes.Command], role: Callable[[str], Role | None]
) -> Effects:
    try:
        return _Walk(functions, role).through(node)
    except ComputedName:
        return Effects(is_opaque=True)


def driving_read(loop: nodes.While) -> nodes.Command | None:
    """The `read` of a `while read` loop."""
    first = loop.condition.first if isinstance(loop.condition, nodes.AndOr) else loop.condition
    return first if _name_of(first) == "read" and not loop.until else None


def may_fail(node: nodes.Command) -> bool:
    """Whether `set -e` might end the shell in it."""
    match node:
        case nodes.Simple(words=[]):
            return bool(node.redirects) or any(re.search(r"`|\$\((?!\()", each.source) for each in node.assignments)
        case nodes.Simple():
            return _name_of(node) not in _NEVER_FAILING
        case nodes.AndOr():
            return may_fail(node.rest[-1][1])
        case nodes.Sequence():
            return any(map(may_fail, node.commands))
        case nodes.If():
            return any(may_fail(body) for body in (*(body for _, body in node.branches), node.otherwise) if body)
        case nodes.Case():
            return any(may_fail(clause.body) for clause in node.clauses)
        case nodes.Group() | nodes.For() | nodes.While() | nodes.ArithmeticFor():
            return may_fail(node.body)
    return True


def certain_substitutions(
    node: nodes.Command, effects: Callable[[Any], Effects], *, in_subshell: bool = False
) -> Iterator[nodes.CommandSubstitution]:
    """The innermost `$(…)` with calls that a simple command, or a pipeline of them, is sure to run."""
    stages = node.stages if isinstance(node, nodes.Pipeline) else [node]
    for number, stage in enumerate(stages):
        if not isinstance(stage, nodes.Simple):
            return
        pending = children_of(nodes.Simple(stage.assignments[: not stage.words], stage.words, stage.redirects, 0))
        # A scout that passes over a subshell does not see `$((n++))` or `${name:?}` in it.
        if (in_subshell or len(stages) > 1) and any(each.assigned or each.is_barrier for each in map(effects, pending)):
            return
        while pending:
            part = pending.pop()
            if type(part) is nodes.CommandSubstitution:
                inner, within = [*certain_substitutions(part.body, effects, in_subshell=True)], effects(part.body)
                if number and (within.reads_input or within.inputs):  # It would get that from the pipe.
                    return
                if within.calls:
                    yield from inner if sum(effects(each.body).calls for each in inner) == within.calls else [part]
            elif type(part) not in (nodes.Parameter, nodes.ProcessSubstitution):
                pending += children_of(part)


def _name_of(node: nodes.Command) -> str | None:
    return node.words[0].source if isinstance(node, nodes.Simple) and node.words else None


class _Walk:
    def __init__(self, functions: Mapping[str, nodes.Command], role: Callable[[str], Role | None]) -> None:
        self._functions = functions
        self._role = role
        self._found = Effects()
        self._pending: list[tuple[Any, _Where]] = []
        #: With those assigned in subshells.
        self._all_assigned: set[str] = set()

    def through(self, root: nodes.Command) -> Effects:
        found, pending = self._found, self._pending
        pending.append((root, _Where()))
        for _ in range(_MOST_NODES):
            if not pending:
                break
            self._visit(*pending.pop())
        found.is_opaque |= bool(pending)
        if not all(map(self._is_settled, found.files)):
            found.files, found.changes_any_file = [], True
        found.reads_input |= any(programs.may_vanish(each) and not self._is_settled(each) for each in found.inputs)
        found.inputs = [*filter(self._is_settled, found.inputs)]
        found.is_opaque |= "PATH" in self._all_assigned
        return found

    def _visit(self, node: Any, where: _Where) -> None:
        found = self._found
        match node:
            case nodes.Simple():
                for child in children_of(node):
                    # In `IFS=, read a b`, IFS changes for that command alone.
                    if node.words and any(child is each for each in node.assignments):
                        if _name_of(node) not in _READERS:
                            self._all_assigned.add(child.name)
                        self._pending += [(part, where) for part in children_of(child)]
                    else:
                        self._pending.append((child, where))
                if node.words:
                    self._command([*map(argument_of, node.words)], self._redirected(node.redirects, where))
                return
            case nodes.Pipeline():
                found.is_opaque |= bool(node.timed)
                if len(node.stages) > 1:
                    where = where._replace(in_subshell=True)
                    self._pending += [(stage, where._replace(has_own_stdin=True)) for stage in node.stages[1:]]
                self._pending += [(stage, where) for stage in node.stages[:1]]
                return
            case nodes.Redirected():
                self._pending += [(redirect, where) for redirect in node.redirects]
                self._pending.append((node.command, self._redirected(node.redirects, where)))
                return
            case nodes.For():
                self._assign(node.name, where)
                words = children_of(nodes.For("", node.words, nodes.Sequence([]), 0))
                self._pending += [(child, where) for child in words]
                self._pending.append((node.body, where._replace(loops=where.loops + 1, is_repeated=True)))
                return
            case nodes.While() | nodes.ArithmeticFor():
                is_open_ended = isinstance(node, nodes.While) and driving_read(node) is None
                where = where._replace(loops=where.loops + 1, is_repeated=True)
                where = where._replace(is_open_ended=where.is_open_ended or is_open_ended)
            case nodes.ProcessSubstitution(direction=">") | nodes.Background():
                found.is_opaque = True
            case nodes.FunctionDefinition() | nodes.Unsupported() | nodes.BadSubstitution():
                found.is_opaque = True
            case nodes.Subshell() | nodes.CommandSubstitution() | nodes.ProcessSubstitution():
                where = where._replace(in_subshell=True)
            case nodes.Assignment():
                self._assign(node.name, where, is_array=node.subscript is not None or isinstance(node.value, list))
            case nodes.Parameter():
                found.is_opaque |= node.name in _OPAQUE_NAMES
                found.is_barrier |= node.operator in ("?", ":?") and not where.in_subshell
                if node.operator in ("=", ":="):
                    found.is_opaque |= bool(node.prefix)
                    self._assign(node.name, where, is_array=node.subscript is not None)
            case nodes.BinaryTest(operator="=~"):
                self._assign("BASH_REMATCH", where, is_array=True)
            case nodes.Redirect():
                self._redirect(node, where)
        for word in _arithmetic_in(node):
            self._arithmetic(outline_of(word.parts), where)
        self._pending += [(child, where) for child in children_of(node)]

    def _command(self, words: Sequence[Argument], where: _Where, *, is_launched: bool = False) -> None:
        found, (name, *arguments) = self._found, words
        texts = [*map(programs.text_of, arguments)]
        if not isinstance(name, str):
            found.is_opaque = True
        elif name in self._functions and not is_launched:
            self._pending.append((self._functions[name], where._replace(in_function=True, loops=0)))
        elif (role := self._role(name)) is not None:
            self._call(role, texts, where)
        elif name in ("xargs", "command", "env"):
            found.reads_input |= name == "xargs" and not where.has_own_stdin
            where = where._replace(is_repeated=True, in_subshell=where.in_subshell or name != "command")
            for launch in launched_by(name, arguments):
                found.is_opaque |= not isinstance(launch, Program) or "-C" in texts
                if isinstance(launch, Program) and launch.words:
                    self._command(launch.words, where, is_launched=True)
        elif name in programs.KNOWN:
            behaviour = programs.behaviour_of(name, arguments)
            found.is_opaque |= behaviour.is_opaque or bool(launched_by(name, arguments))
            found.reads_input |= behaviour.may_read_stdin and not where.has_own_stdin
            found.inputs += [_seen_from(where, each) for each in behaviour.doubtful_inputs if not where.has_own_stdin]
            found.changes_any_file |= behaviour.changes_any_file
            found.files += [_seen_from(where, each) for each in behaviour.files_changed]
            for variable in names_set_by(name, texts) if name == "printf" else ():
                self._assign(variable, where, is_array="[" in "".join(texts[:2]))
        else:
            self._builtin(name, texts, where)

    def _call(self, role: Role, texts: list[str], where: _Where) -> None:
        found = self._found
        found.may_write |= role == "write"
        found.is_barrier |= role == "write" or where.is_open_ended
        found.calls += role != "write"
        found.repeats_calls |= where.is_repeated
        found.reads_input |= (role == "filter" or programs.names_stdin(texts)) and not where.has_own_stdin

    def _builtin(self, name: str, texts: list[str], where: _Where) -> None:
        found, options = self._found, "".join(text for text in texts if text.startswith(("-", "+")))
        leaves_shell = not where.in_subshell
        if name in ("break", "continue"):
            is_outermost = leaves_shell and not where.loops
            found.is_barrier |= leaves_shell and (bool(texts) or (is_outermost and name == "break"))
            found.may_continue |= is_outermost
        elif name == "return":
            found.is_barrier |= leaves_shell and not where.in_function
        elif name in _CHANGING_SHELL:
            found.is_barrier |= leaves_shell
            found.is_opaque |= name == "cd"
        elif name == "let":
            self._arithmetic(" , ".join(texts), where)
        elif name in _READERS:
            found.is_opaque |= ("t" if name == "read" else "C") in options
            found.reads_input |= not where.has_own_stdin or "u" in options
            for variable in names_set_by(name, texts):
                self._assign(variable, where, is_array=name != "read" or "a" in options or "[" in "".join(texts))
        elif name in DECLARERS:
            is_local = name in ("local", "declare", "typeset") and "g" not in options
            found.is_opaque |= not set(options).isdisjoint("nfFp") or not texts
            found.is_barrier |= leaves_shell and not (is_local and (where.in_function or not options))
            found.declares |= leaves_shell and not where.in_function
            for variable in names_set_by("declare", [text.removesuffix("$_") for text in texts]):
                self._assign(variable, where)
        else:
            found.is_opaque = True

    def _redirected(self, redirects: list[nodes.Redirect], where: _Where) -> _Where:
        feeds = any(each.operator[0] == "<" and not each.descriptor for each in redirects)
        return where._replace(has_own_stdin=True) if feeds else where

    def _redirect(self, node: nodes.Redirect, where: _Where) -> None:
        target = argument_of(node.target)
        self._found.is_opaque |= isinstance(node.descriptor, str)
        if node.operator == "<&" or (node.operator == "<" and programs.names_stdin([programs.text_of(target)])):
            self._found.reads_input = True
        elif ">" in node.operator and not (node.operator == ">&" and re.fullmatch(r"\d+|-", node.target.source)):
            self._found.files.append(_seen_from(where, target))

    def _arithmetic(self, text: str, where: _Where) -> None:
        for operand in arithmetic_operands(text):
            self._found.is_opaque |= operand.name in _OPAQUE_NAMES
            if operand.is_assigned:
                self._assign(operand.name, where, is_array=f"{operand.name}[" in text)

    def _assign(self, name: str, where: _Where, *, is_array: bool = False) -> None:
        self._all_assigned.add(name)
        if not where.in_subshell:
            self._found.assigned.add(name)
            self._found.arrays.update([name] * is_array)

    def _is_settled(self, target: Argument) -> bool:
        """Whether a word will expand within the command as it does before it, and with no effect of its own."""
        if isinstance(target, str):
            return True
        if target.word is None or (target.splits and "IFS" in self._all_assigned):
            return False
        pending: list[Any] = [*target.word.parts]
        for part in pending:
            if type(part) not in _PLAIN_PARTS:
                return False
            if type(part) is nodes.Parameter and (
                part.name in self._all_assigned or part.prefix or part.operator == ":"
            ):
                return False
            pending += children_of(part)
        return True


def _seen_from(where: _Where, argument: Argument) -> Argument:
    """A function's `$1` is not that of the shell which passes over its call, and so cannot be expanded there."""
    if isinstance(argument, str) or argument.word is None or not where.in_function:
        return argument
    is_positional = re.search(r"\$\{?[\d@*]", argument.word.source)
    return argument._replace(word=None, template=argument.outline) if is_positional else argument


def _arithmetic_in(node: Any) -> Sequence[nodes.Word]:
    match node:
        case nodes.ArithmeticExpansion() | nodes.ArithmeticCommand():
            return [node.text]
        case nodes.ArithmeticFor():
            return [node.start, node.condition, node.update]
        case nodes.Subscript():
            return [node.word]
        case nodes.Parameter(operator=":"):
            return node.operands
        case nodes.BinaryTest() if node.operator in _COMPARISONS:
            return [node.left, node.right]
    return ()
