"""Whether some code may start a given command, directly or by way of others."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from shell.errors import ParseError
from shell.survey.arguments import Argument, Unknown
from shell.survey.commands import Survey, survey_script
from shell.survey.launchers import LAUNCHERS, Code, Program, launched_by
from shell.syntax import nodes, parse

if TYPE_CHECKING:
    from shell.scheduler import Scheduler

#: Launchers within launchers are followed this far.
MOST_NESTING = 8
_NOT_FOUND_HANDLER = "command_not_found_handle"


def may_run(
    node: nodes.Command, functions: Mapping[str, nodes.Command], is_wanted: Callable[[str], bool], scheduler: Scheduler
) -> bool:
    """Whether running `node` may start a command whose name `is_wanted`. Where that cannot be told, it may.

    `functions` has the bodies of those already defined. The scheduler is for parsing text, such as that of `bash -c`.
    """
    search = _Search(functions, is_wanted, scheduler)
    return search.in_node(node) or search.in_function(_NOT_FOUND_HANDLER)


def script_may_run(found: Survey, is_wanted: Callable[[str], bool], scheduler: Scheduler) -> bool:
    """`may_run` for a whole script that has been surveyed."""
    return _Search({}, is_wanted, scheduler).in_survey(found, 0) or found.extends_path


def parsed(text: str, scheduler: Scheduler) -> nodes.Script | None:
    """The syntax tree of text that a command will run, or None if it is malformed."""
    try:
        return parse(text, scheduler)
    except ParseError:
        return None


class _Search:
    def __init__(
        self, functions: Mapping[str, nodes.Command], is_wanted: Callable[[str], bool], scheduler: Scheduler
    ) -> None:
        self.functions = functions
        self.is_wanted = is_wanted
        self.scheduler = scheduler
        self.seen: set[str] = set()
        #: The bodies of the functions that are called. A queue, since a chain of calls can be long.
        self.bodies: list[nodes.Command] = []

    def in_node(self, node: nodes.Command) -> bool:
        self.bodies.append(node)
        while self.bodies:
            if self.in_survey(survey_script(nodes.Script([self.bodies.pop()], ""), self.scheduler.budget), 0):
                return True
        return False

    def in_function(self, name: str) -> bool:
        return name in self.functions and self.in_node(self.functions[name])

    def in_survey(self, found: Survey, depth: int) -> bool:
        return found.computes_names or any(self._in_command(use.name, use.arguments, depth) for use in found.uses)

    def _in_command(self, name: str, arguments: list[Argument], depth: int) -> bool:
        if name not in self.seen:
            self.seen.add(name)
            if name in self.functions:
                self.bodies.append(self.functions[name])
            if "/" in program_name(name) or self.is_wanted(program_name(name)):
                return True
        name = program_name(name)
        return name in LAUNCHERS and any(self._in_launch(each, depth + 1) for each in launched_by(name, arguments))

    def _in_launch(self, launch: Program | Code, depth: int) -> bool:
        self.scheduler.budget.checkpoint()
        if depth > MOST_NESTING:
            return True
        if isinstance(launch, Code):
            script = None if launch.text is None else parsed(launch.text, self.scheduler)
            return script is None or self.in_survey(survey_script(script, self.scheduler.budget), depth)
        if not launch.words:
            return False
        name, *arguments = launch.words
        return isinstance(name, Unknown) or self._in_command(name, arguments, depth)


def program_name(name: str) -> str:
    """`/usr/bin/env` is `env`."""
    return name.removeprefix("/usr/bin/").removeprefix("/bin/")
