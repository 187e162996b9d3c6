"""One Deno process, watched until it ends."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache

from deno import find_deno_bin

from shell import WatchedChild, monotonic

LONGEST_CONSOLE = 64 * 1024
_CHECK_SECONDS = 0.025
#: Deno maps this much that it does not use, for the stacks of its threads and for compiled code.
_UNUSED_MAPPINGS = 1024**3
_MOST_DESCRIPTORS = 1024

_deno = cache(find_deno_bin)


class Process(WatchedChild):
    """Starts at once, and runs nothing of the tool's until `serve` sends the request. End it with `reap`."""

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str], folder: str) -> None:
        super().__init__([_deno(), "run", *arguments], environment, folder, detached=True, merge_stderr=True)
        self.console = bytearray()
        #: Why the watchdog had it killed, if it did.
        self.kill_reason: str | None = None

    def confine(self, memory: int, file_size: int) -> None:
        """Hard bounds on what it can take between two of the watchdog's checks."""
        self.limit(data=2 * memory + _UNUSED_MAPPINGS, file_size=file_size, descriptors=_MOST_DESCRIPTORS)

    def serve(self, request: bytes, watchdog: Callable[[], str | None]) -> None:
        """Send the request, then collect the console until the process ends or `watchdog` gives a reason to kill it."""
        with self.stdin, suppress(BrokenPipeError):
            unsent = memoryview(request)
            while unsent:
                if self.poll_stdin(_CHECK_SECONDS * 1000):
                    unsent = unsent[self.write(unsent) :]
        with self.stdout:
            self._watch(watchdog)

    def _watch(self, watchdog: Callable[[], str | None]) -> None:
        """The console closes when the process ends, or earlier if the tool closes it."""
        is_open = True
        next_check = monotonic() + 2 * _CHECK_SECONDS
        while True:
            seconds = max(0, next_check - monotonic())
            if not is_open:
                if self.ends_within(seconds):
                    return
            elif self.poll_stdout(seconds * 1000):
                is_open = bool(chunk := self.read())
                self.console += chunk[: LONGEST_CONSOLE - len(self.console)]
            if (now := monotonic()) >= next_check:
                self.kill_reason = self.kill_reason or watchdog()
                if self.kill_reason:
                    self.kill()
                next_check = monotonic() + max(_CHECK_SECONDS, 4 * (monotonic() - now))
