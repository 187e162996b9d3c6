"""Edits a block of lines at once, for scripts in which no line's result depends on another line."""

from collections.abc import Callable
from typing import NamedTuple

from shell.budget import Budget
from shell.commands.sed.program import Command, Matching
from shell.text.patterns import Pattern, other_lines

#: Texts here hold one or more lines, with a newline between them but not after the last.
_Rewrite = Callable[[Budget, str], str]


class _Stage(NamedTuple):
    """Rewrites the lines that `pattern` selects, or all if there is none. It may drop those, or the others."""

    pattern: Pattern | None
    negated: bool
    rewrite: _Rewrite | None = None
    keeps_selected: bool = True
    keeps_others: bool = True

    def apply(self, budget: Budget, text: str) -> str | None:
        if self.pattern is None:
            return self._rewritten(budget, text) if self.keeps_selected else None
        matching = self.pattern.matching_lines(budget, text)
        if self.keeps_selected != self.keeps_others:
            lines = matching if self.keeps_selected != self.negated else other_lines(text, matching)
            return self._rewritten(budget, "\n".join(lines)) if lines else None
        if selected := other_lines(text, matching) if self.negated else matching:
            changes = dict(zip(selected, self._rewritten(budget, "\n".join(selected)).split("\n"), strict=True))
            return "\n".join([changes.get(line, line) for line in text.split("\n")])
        return text

    def _rewritten(self, budget: Budget, text: str) -> str:
        return self.rewrite(budget, text) if self.rewrite else text


def edit(budget: Budget, commands: list[Command], quiet: bool, text: str, first: int, last: int) -> str | None:
    """The output for lines `first` to `last`, which do not end the input; None if they need the machine."""
    stages = _plan(budget, commands, quiet, first, last)
    if stages is None:
        return None
    for stage in stages:
        budget.checkpoint()
        result = stage.apply(budget, text)
        if result is None:
            return ""
        text = result
    return text + "\n"


def _plan(budget: Budget, commands: list[Command], quiet: bool, first: int, last: int) -> list[_Stage] | None:
    active = _active_commands(commands, first, last)
    if active is None:
        return None
    stages: list[_Stage] = []
    for command in active:
        budget.checkpoint()
        more = _stages_of(command, quiet, is_last=command is active[-1])
        if more is None:
            return None
        stages += more
    if quiet and not (active and _prints(active[-1])):
        return [_Stage(None, False, keeps_selected=False)]
    return stages


def _active_commands(commands: list[Command], first: int, last: int) -> list[Command] | None:
    """The commands that line numbers do not rule out, or None if they rule one out for only some of the lines."""
    active = []
    index = 0
    while index < len(commands):
        command = commands[index]
        index += 1
        address = command.address
        if isinstance(address, Matching) and address.expression is None:
            return None
        if command.substitution and command.substitution.expression is None:
            return None
        if isinstance(address, Matching):
            active.append(command)
        elif (covered := address is None or address.covers(first, last)) is None:
            return None
        elif covered == command.negated:
            index = command.target if command.name == "{" else index
        elif command.name != "{":
            active.append(command)
    return active


def _prints(command: Command) -> bool:
    return command.name == "p" or bool(command.substitution and command.substitution.prints)


def _stages_of(command: Command, quiet: bool, *, is_last: bool) -> list[_Stage] | None:
    address, substitution = command.address, command.substitution
    pattern = address.expression.by_line if isinstance(address, Matching) and address.expression else None
    stage = _Stage(pattern, command.negated)
    if _prints(command) and not (quiet and is_last):
        return None
    if command.name == "d":
        return [stage._replace(keeps_selected=False)]
    if command.name == "p":
        return [stage._replace(keeps_others=False)]
    if command.name == "y" and ord("\n") not in command.table and "\n" not in command.table.values():
        return [stage._replace(rewrite=lambda _, text: text.translate(command.table))]
    if not (substitution and substitution.expression and (rewrite := substitution.for_lines)):
        return None
    if substitution.prints:
        return [
            stage._replace(keeps_others=False),
            _Stage(substitution.expression.by_line, False, rewrite, True, False),
        ]
    # What follows would take the new lines for separate ones.
    return None if substitution.adds_lines and (pattern or not is_last) else [stage._replace(rewrite=rewrite)]
