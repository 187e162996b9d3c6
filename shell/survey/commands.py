"""Lists the commands that a script uses, with what is certain about each from its text alone."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from shell.budget import Budget
from shell.sharing.pacing import paced
from shell.survey.arguments import Argument, Unknown, argument_of
from shell.survey.launchers import Program, launched_by
from shell.survey.tree import children_of
from shell.syntax import nodes
from shell.syntax.nodes import Parameter, Script, Simple

_READS_CODE = re.compile(r"\b(?:eval|source)\b")
_DEFINITION = re.compile(r"(?<![\w.:-])([\w.:-]++) *+\( *+\)|\bfunction ++([\w.:-]+)")
_COMPUTED_DEFINITION = re.compile(r"\$\{?\w++\}?\w*+ *+\( *+\)|\bfunction ++\w*+\$")
_GUARDS = (nodes.AndOr, nodes.If, nodes.While)
_WRAPPERS = frozenset(["builtin", "command", "exec", "timeout", "xargs"])
_PROBES = frozenset(["type", "which", "hash", "declare", "typeset"])


@dataclass(slots=True)
class CommandUse:
    """A command whose name is known. One behind `command`, `exec`, `timeout` or `xargs` has a use of its own."""

    #: The command's name.
    name: str
    #: Those after the name.
    arguments: list[Argument]
    #: Its line in the script, from 1.
    line: int
    #: Whether the script deals with its failure: left of `||`, in a test, or in a function that is called so.
    handled: bool
    #: The function in whose body it stands.
    function: str | None


class _Place(NamedTuple):
    handled: bool = False
    function: str | None = None


@dataclass
class Survey:
    """What can be told of a script's commands without running it."""

    #: The script's text.
    source: str
    #: Its commands, in every branch.
    uses: list[CommandUse] = field(default_factory=list)
    #: Its constructs that this shell lacks, such as `coproc`.
    unsupported: list[nodes.Unsupported] = field(default_factory=list)
    #: The names of the functions that it defines.
    functions: set[str] = field(default_factory=set)
    #: Names that the script looks up before it relies on them.
    probed: set[str] = field(default_factory=set)
    #: Whether it probes for a name that is not known, or runs code that is not known.
    open_ended: bool = False
    #: Whether some command's name is not known.
    computes_names: bool = False

    def may_define(self, name: str) -> bool:
        """Whether `name` may be a function, also by way of text that is given to `eval`, `trap` or a file."""
        return name in self.functions or name in self._defined_in_text or self._computes_functions

    def may_provide(self, name: str) -> bool:
        """Whether the script may supply a command that the shell lacks, or be ready for its absence."""
        if self.open_ended or self._mentions_path or "/" in name or name in self.probed:
            return True
        return self.may_define(name) or self.may_define("command_not_found_handle")

    @cached_property
    def _defined_in_text(self) -> set[str]:
        return {plain or keyword for plain, keyword in _DEFINITION.findall(self.source)}

    @cached_property
    def _computes_functions(self) -> bool:
        return self.open_ended and _COMPUTED_DEFINITION.search(self.source) is not None

    @property
    def extends_path(self) -> bool:
        """Whether a plain name may be that of a script file."""
        return "PATH=" in self.source or "PATH+=" in self.source

    @cached_property
    def _mentions_path(self) -> bool:
        return re.search(r"\bPATH\b", self.source) is not None


def survey_script(script: Script, budget: Budget) -> Survey:
    """The uses are in the order of the text, except that a command comes before those in its own words."""
    found = Survey(script.source)
    tests_status = "set +e" in script.source
    pending: list[tuple[Any, _Place]] = [(script, _Place())]
    while pending:
        node, place = pending.pop()
        kind = type(node)
        if kind is Simple:
            budget.checkpoint()
            _note(found, [argument_of(word) for word in paced(node.words)], node.line, place)
        elif kind is nodes.FunctionDefinition:
            found.functions.add(node.name)
            place = _Place(False, node.name)
        elif kind is nodes.Unsupported:
            found.unsupported.append(node)
        if kind is Simple and not _may_hold_commands(node):
            continue
        children = children_of(node)
        if kind in _GUARDS or (tests_status and kind in (Script, nodes.Sequence)):
            guarded, handled = set(map(id, _guarded(node))), _Place(True, place.function)
            pending += [(child, handled if id(child) in guarded else place) for child in children]
        else:
            pending += [(child, place) for child in children]
    if found.computes_names and _READS_CODE.search(script.source):
        found.open_ended = True
    if found.functions:
        _spread_handling(found)
    return found


def _may_hold_commands(node: Simple) -> bool:
    for word in (*node.words, *node.assignments):
        if "(" in word.source or "`" in word.source:
            return True
    return bool(node.redirects)


def _guarded(node: Any) -> Iterable[nodes.Command]:
    """The commands of a node whose failure it deals with."""
    if isinstance(node, nodes.If):
        return [condition for condition, _ in node.branches]
    if isinstance(node, nodes.While):
        return [node.condition]
    if isinstance(node, nodes.AndOr):
        last_or = max((index for index, (operator, _) in enumerate(node.rest) if operator == "||"), default=-1)
        return [node.first, *(command for _, command in node.rest)][: last_or + 1]
    # set +e; risky; status=$?
    return [command for command, following in pairwise(node.commands) if _reads_status(following)]


def _reads_status(command: nodes.Command) -> bool:
    """Whether `$?` is among the first things that a command expands."""
    pending: list[Any] = [command]
    while pending:
        node = pending.pop()
        if isinstance(node, Parameter) and node.name in ("?", "PIPESTATUS"):
            return True
        children = children_of(node)
        pending += children[-1:] if isinstance(node, (nodes.Sequence, *_GUARDS)) else children
    return False


def _spread_handling(found: Survey) -> None:
    """In `f() { risky; }; f || echo failed`, the failure of `risky` is handled too."""
    bodies: dict[str | None, list[CommandUse]] = {}
    for use in found.uses:
        bodies.setdefault(use.function, []).append(use)
    names = [use.name for use in found.uses if use.handled]
    for name in names:
        for use in bodies.pop(name, ()):
            use.handled = True
            names.append(use.name)


def _note(found: Survey, words: list[Argument], line: int, place: _Place) -> None:
    # More wrappers than this around one command are left to run time.
    for _ in range(4):
        if not words:
            return
        name, *arguments = words
        if isinstance(name, Unknown):
            found.computes_names = True
            return
        found.uses.append(CommandUse(name, arguments, line, *place))
        if name in ("eval", "source", "."):
            found.open_ended = True
        elif name in _PROBES or (name == "command" and arguments[:1] in (["-v"], ["-V"], ["-pv"])):
            _note_probe(found, name, arguments)
        words = _wrapped(name, arguments) if name in _WRAPPERS and name not in found.functions else []


def _note_probe(found: Survey, name: str, arguments: list[Argument]) -> None:
    if name in ("declare", "typeset") and arguments[:1] not in (["-f"], ["-F"]):
        return
    for argument in arguments:
        if isinstance(argument, Unknown):
            found.open_ended = True
        else:
            found.probed.add(argument)


def _wrapped(name: str, arguments: list[Argument]) -> list[Argument]:
    """The command that this one runs, where that is plain to see."""
    for launch in launched_by(name, arguments):
        if isinstance(launch, Program) and launch.is_certain:
            return launch.words
    return []
