"""Finds the variables that a script expands and that nothing sets. The order of its commands plays no part."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from shell.survey.arguments import HOLE, Argument, Unknown, argument_of, outline_of
from shell.survey.launchers import LAUNCHERS, Code, launched_by
from shell.survey.reach import MOST_NESTING, parsed, program_name
from shell.survey.setters import DECLARERS, SETTERS, ComputedName, arithmetic_operands, declared, names_set_by
from shell.survey.tree import children_of
from shell.syntax import nodes

if TYPE_CHECKING:
    from shell.scheduler import Scheduler

_MOST_FOUND = 20
_PLAIN_TEXT = (nodes.Literal, nodes.Quoted)
_TESTS = ("[", "test")
_TESTING_OPERATORS = frozenset(["+", ":+", "?", ":?"])
_INTERESTING = frozenset([*SETTERS, *LAUNCHERS, *_TESTS, "let", "set"])
_COMPARISONS = frozenset(["-eq", "-ne", "-lt", "-le", "-gt", "-ge"])
_ONE_ARGUMENT = re.compile(r'"?\$(?:([1-9])|\{([1-9]\d*)\})"?').fullmatch
_EXPORTS_ALL = re.compile(r"allexport|\b(?:set|sh|bash)\s++(?:-\w++\s++)*?-[b-z]*+a").search


#: `not exported` and `no argument` are for the text of `bash -c`, and `not passed` for a function.
Cause: TypeAlias = Literal["never set", "not exported", "not passed", "no argument"]


class UnsetVariable(NamedTuple):
    """The first expansion of a variable or a positional parameter that is never set."""

    #: Without the `$`.
    name: str
    #: Why it has no value there.
    cause: Cause
    #: The expansion's line in the script, from 1.
    line: int
    #: The text of the command that holds it.
    command: str
    #: The function in whose body it stands.
    function: str | None
    #: The names that the script does set.
    candidates: set[str]


@dataclass(eq=False)
class _Shell:
    """The script's own shell, or one that `bash -c` starts."""

    parent: _Shell | None = None
    assigned: set[str] = field(default_factory=set)
    exported: set[str] = field(default_factory=set)
    tested: set[str] = field(default_factory=set)
    defaulted: set[str] = field(default_factory=set)

    def lineage(self) -> Iterator[_Shell]:
        shell: _Shell | None = self
        while shell is not None:
            yield shell
            shell = shell.parent


@dataclass(eq=False)
class _Frame:
    """A shell's top level or a function's body, each of which has positional parameters of its own."""

    shell: _Shell
    function: str | None = None
    argument_count: float = 0
    #: The positional parameters that it tests. A look at `$#` counts for them all.
    tested: set[str] = field(default_factory=set)


class _Place(NamedTuple):
    frame: _Frame
    command: Any = None
    in_test: bool = False
    #: Within text that a command runs: how deep, and that command's line.
    depth: int = 0
    line: int = 0


class _Use(NamedTuple):
    name: str
    place: _Place
    #: A bare word in a subscript, which is no variable if the array is associative.
    may_be_key: bool = False
    #: The `b` of `local b=$2`. If that is tested or has a default, the argument is optional.
    copied_to: str = ""


def unset_variables(
    script: nodes.Script, is_preset: Callable[[str], bool], scheduler: Scheduler
) -> list[UnsetVariable]:
    """Those that are expanded other than in a test or with a default. There are none if it may set any name."""
    walk = _Walk(scheduler, exports_all=_EXPORTS_ALL(script.source) is not None)
    try:
        walk.run(script)
    except ComputedName:
        return []
    found: dict[tuple[str, _Frame | None], UnsetVariable] = {}
    for use in walk.uses:
        key = use.name, use.place.frame if use.name.isdecimal() else None
        if key not in found and (cause := walk.cause(use)) is not None and not is_preset(use.name):
            from shell.syntax.printer import unparse

            scheduler.budget.checkpoint()
            frame, command, _, _, line = use.place
            found[key] = UnsetVariable(
                use.name, cause, line or command.line, unparse(command), frame.function, frame.shell.assigned
            )
            if len(found) > _MOST_FOUND:
                break
    return list(found.values())


class _Walk:
    def __init__(self, scheduler: Scheduler, *, exports_all: bool) -> None:
        self.scheduler = scheduler
        self.exports_all = exports_all
        self.uses: list[_Use] = []
        self.shells = [_Shell()]
        #: The commands that may be functions, by name.
        self.calls: dict[str, list[nodes.Simple]] = {}
        self.argument_counts: dict[str, float] = {}
        self.has_unseen_calls = self.has_associative_arrays = False
        self.pending: list[tuple[Any, _Place]] = []

    def run(self, script: nodes.Script) -> None:
        pending = self.pending = [(script, _Place(_Frame(self.shells[0])))]
        while pending:
            node, place = pending.pop()
            visit = _VISITORS.get(type(node))
            if (inner := place if visit is None else visit(self, node, place)) is not None:
                pending += [(child, inner) for child in children_of(node)]

    def cause(self, use: _Use) -> Cause | None:
        """Why the name has no value, or None if it may have one."""
        name, frame = use.name, use.place.frame
        shell = frame.shell
        if name.isdecimal():
            is_optional = use.copied_to in shell.tested or use.copied_to in shell.defaulted
            if is_optional or name in frame.tested or "#" in frame.tested or float(name) <= frame.argument_count:
                return None
            if frame.function is None:
                return "never set" if shell.parent is None else "no argument"
            return None if float(name) <= self._most_arguments(frame.function) else "not passed"
        if name in shell.assigned or name in shell.tested or (use.may_be_key and self.has_associative_arrays):
            return None
        if frame.function is not None and any(name in each.assigned for each in self.shells):
            return None  # An exported function runs in other shells too.
        shells = list(shell.lineage())
        if not any(name in each.assigned or name in each.tested for each in shells):
            return "never set"
        return None if self.exports_all or any(name in each.exported for each in shells) else "not exported"

    def _most_arguments(self, function: str) -> float:
        if function not in self.argument_counts:
            counts = (_count(map(argument_of, call.words[1:])) for call in self.calls.get(function, ()))
            is_unseen = self.has_unseen_calls or function in _INTERESTING
            self.argument_counts[function] = inf if is_unseen else max(counts, default=inf)
        return self.argument_counts[function]

    # A visitor gives the place of the node's children, or None if they need no visit.

    def simple(self, node: nodes.Simple, place: _Place) -> _Place | None:
        self.scheduler.budget.checkpoint()
        place = _Place(place.frame, node, False, place.depth, place.line)
        if not node.words:
            return place
        if node.assignments:
            place.frame.shell.exported.update(assignment.name for assignment in node.assignments)
        name = argument_of(node.words[0])
        if isinstance(name, Unknown) or program_name(name) in _INTERESTING:
            self._command([_argument(word) for word in node.words], place)
        else:
            self.calls.setdefault(name, []).append(node)
        if name in _TESTS:
            place = place._replace(in_test=True)
        if node.assignments or node.redirects or name in DECLARERS:
            return place
        for word in reversed(node.words):
            if isinstance(word, nodes.Word):
                self.pending += [(part, place) for part in reversed(word.parts) if type(part) not in _PLAIN_TEXT]
        return None

    def _command(self, words: list[Argument], place: _Place) -> None:
        first, *arguments = words
        if isinstance(first, Unknown):
            self.has_unseen_calls = True
            return
        name, shell = program_name(first), place.frame.shell
        if name in ("eval", "source", "."):
            raise ComputedName
        texts = [word if isinstance(word, str) else word.template or word.outline or HOLE for word in arguments]
        if name in SETTERS:
            shell.assigned.update(names_set_by(name, texts))
        if name in DECLARERS:
            self._declaration(name, texts, shell)
        elif name == "env":
            settings = [text.partition("=")[0] for text in texts if "=" in text]
            shell.assigned.update(settings)
            shell.exported.update(settings)
        elif name == "let":
            self._arithmetic(",".join(texts), place)
        elif name == "set" and _sets_parameters(texts):
            place.frame.argument_count = inf
        elif name in _TESTS:
            shell.tested.update(text for option, text in pairwise(texts) if option == "-v")
        # A trap's text may set variables even if it has expansions in it, as `trap "rm $file" EXIT` does.
        for launch in launched_by(name, texts if name == "trap" else arguments):
            if place.depth >= MOST_NESTING:
                raise ComputedName
            inner = place._replace(depth=place.depth + 1)
            if isinstance(launch, Code):
                self._code(launch, name, inner)
            elif launch.words:
                self._command(launch.words, inner)

    def _declaration(self, name: str, texts: list[str], shell: _Shell) -> None:
        letters, operands = declared(texts)
        self.has_associative_arrays |= "A" in letters
        if name == "export" or "x" in letters:
            shell.exported.update(operand.partition("=")[0].removesuffix("+") for operand in operands)

    def _code(self, code: Code, launcher: str, place: _Place) -> None:
        script = parsed(code.text, self.scheduler) if code.text not in (None, HOLE) else None
        if script is None:
            if launcher in ("trap", "mapfile", "readarray"):
                raise ComputedName
            self.has_unseen_calls = True
            return
        if code.parameters is None:
            frame = _Frame(place.frame.shell, argument_count=inf)  # A trap may run within any function.
        else:
            self.shells.append(_Shell(place.frame.shell))
            frame = _Frame(self.shells[-1], argument_count=_count(code.parameters) - 1)
        self.pending.append((script, _Place(frame, None, False, place.depth, place.line or place.command.line)))

    def _arithmetic(self, text: str, place: _Place, *, is_subscript: bool = False) -> None:
        self.scheduler.budget.checkpoint()
        for name, is_assigned, in_subscript in arithmetic_operands(text):
            if is_assigned:
                place.frame.shell.assigned.add(name)
            elif place.in_test:
                place.frame.shell.tested.add(name)
            else:
                self.uses.append(_Use(name, place, is_subscript or in_subscript))

    def parameter(self, node: nodes.Parameter, place: _Place) -> _Place | None:
        name, operator, frame = node.name, node.operator, place.frame
        if operator == ":":
            self._arithmetic(",".join(outline_of(word.parts) for word in node.operands), place)
        if operator in ("=", ":="):
            if node.prefix:
                raise ComputedName
            frame.shell.assigned.add(name)
        elif name == "#" or place.in_test or operator in _TESTING_OPERATORS:
            (frame.tested if name == "#" or name.isdecimal() else frame.shell.tested).add(name)
        elif operator in ("-", ":-"):
            frame.shell.defaulted.add(name)
        elif operator not in ("*", "@") and (name.isidentifier() or name.isdecimal()) and name != "0":
            self.uses.append(_Use(name, place))
        return place if node.operands or node.subscript else None

    def assignment(self, node: nodes.Assignment, place: _Place) -> _Place | None:
        place.frame.shell.assigned.add(node.name)
        if isinstance(node.value, nodes.Word) and (match := _ONE_ARGUMENT(node.value.source)) and not node.subscript:
            self.uses.append(_Use(match[1] or match[2], place, copied_to=node.name))
            return None
        return place

    def subscript(self, node: nodes.Subscript, place: _Place) -> _Place:
        # Quotes mark a key, and so may `$name=`.
        if "'" not in node.source and '"' not in node.source:
            with suppress(ComputedName):
                self._arithmetic(outline_of(node.word.parts), place, is_subscript=True)
        return place

    def arithmetic_expansion(self, node: nodes.ArithmeticExpansion, place: _Place) -> _Place:
        self._arithmetic(outline_of(node.text.parts), place)
        return place

    def arithmetic_command(self, node: nodes.ArithmeticCommand, place: _Place) -> _Place:
        text = outline_of(node.text.parts)
        place = place._replace(command=node, in_test=not any(each.is_assigned for each in arithmetic_operands(text)))
        self._arithmetic(text, place)
        return place

    def arithmetic_for(self, node: nodes.ArithmeticFor, place: _Place) -> _Place:
        place = place._replace(command=node, in_test=False)
        self._arithmetic(",".join(outline_of(word.parts) for word in (node.start, node.condition, node.update)), place)
        return place

    def loop(self, node: nodes.For, place: _Place) -> _Place:
        place.frame.shell.assigned.add(node.name)
        return place._replace(command=node, in_test=False)

    def redirected(self, node: nodes.Redirected, place: _Place) -> _Place:
        return place._replace(command=node, in_test=False)

    def redirect(self, node: nodes.Redirect, place: _Place) -> _Place:
        if isinstance(node.descriptor, str):
            place.frame.shell.assigned.add(node.descriptor.partition("[")[0])
        return place

    def test(self, node: nodes.Conditional | nodes.Case, place: _Place) -> _Place:
        return place._replace(command=node, in_test=True)

    def unary_test(self, node: nodes.UnaryTest, place: _Place) -> _Place:
        if node.operator == "-v":
            name = outline_of(node.operand.parts).partition("[")[0]
            (place.frame.tested if name.isdecimal() else place.frame.shell.tested).add(name)
        return place

    def binary_test(self, node: nodes.BinaryTest, place: _Place) -> _Place:
        if node.operator == "=~":
            place.frame.shell.assigned.add("BASH_REMATCH")
        elif node.operator in _COMPARISONS:
            self._arithmetic(f"{outline_of(node.left.parts)},{outline_of(node.right.parts)}", place)
        return place

    def function(self, node: nodes.FunctionDefinition, place: _Place) -> _Place:
        return place._replace(frame=_Frame(place.frame.shell, node.name))


_VISITORS: dict[type, Callable[[_Walk, Any, _Place], _Place | None]] = {
    nodes.ArithmeticCommand: _Walk.arithmetic_command,
    nodes.ArithmeticExpansion: _Walk.arithmetic_expansion,
    nodes.ArithmeticFor: _Walk.arithmetic_for,
    nodes.Assignment: _Walk.assignment,
    nodes.BinaryTest: _Walk.binary_test,
    nodes.Case: _Walk.test,
    nodes.Conditional: _Walk.test,
    nodes.For: _Walk.loop,
    nodes.FunctionDefinition: _Walk.function,
    nodes.Parameter: _Walk.parameter,
    nodes.Redirect: _Walk.redirect,
    nodes.Redirected: _Walk.redirected,
    nodes.Simple: _Walk.simple,
    nodes.Subscript: _Walk.subscript,
    nodes.UnaryTest: _Walk.unary_test,
}


def _argument(word: nodes.Word | nodes.Assignment) -> Argument:
    if isinstance(word, nodes.Word):
        return argument_of(word)
    return f"{word.name}={outline_of(word.value.parts) if isinstance(word.value, nodes.Word) else '()'}"


def _count(arguments: Iterable[Argument]) -> float:
    return sum(inf if isinstance(each, Unknown) and each.splits else 1 for each in arguments)


def _sets_parameters(texts: list[str]) -> bool:
    """Whether these arguments of `set` are more than options, such as `-euo pipefail`."""
    return any(
        previous == "--" or not (text.startswith(("-", "+")) or (previous[:1] in ("-", "+") and "o" in previous))
        for previous, text in pairwise(["set", *texts])
    )
