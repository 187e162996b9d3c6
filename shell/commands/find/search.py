"""The state of one run of find."""

from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeAlias

from shell.clock import BILLION, Moment
from shell.commands.helpers.filters import HUGE
from shell.commands.helpers.trees import Entry, Follow, Report
from shell.context import Context
from shell.errors import CommandError

#: A test, an action, or an expression made of them.
Predicate: TypeAlias = Callable[[Entry], bool]

DAY = 86400


class Quit(Exception):
    """`-quit` was reached."""


class Search:
    """What is left of the expression, and the settings that it has made so far."""

    def __init__(self, context: Context, follow: Follow, words: list[str]) -> None:
        self.context = context
        self.report = Report(context)
        self.words = deque(words)
        self.follow = follow
        self.min_depth, self.max_depth = 0, HUGE
        self.contents_first = False
        self.regex_type = "emacs"
        self._started = Moment()
        #: After `-daystart`: where the day ends that `-mtime 0` means.
        self.day_end: float | None = None
        #: The starting point that is being searched.
        self.top = ""
        #: The files that `-fprint` and its like write to.
        self.files = ExitStack()
        #: Called at the end, to run what `-exec … +` has gathered.
        self.finishers: list[Callable[[], None]] = []

    @property
    def now(self) -> float:
        """When the search began."""
        return self.context.clock.ns_at(self._started) / BILLION

    def mtime(self, entry: Entry) -> float:
        return entry.node.mtime(self.context.clock)

    def argument(self, primary: str) -> str:
        if not self.words:
            raise CommandError(f"missing argument to `{primary}'")
        return self.words.popleft()


def invalid(argument: str, primary: str) -> CommandError:
    return CommandError(f"invalid argument `{argument}' to `{primary}'")
