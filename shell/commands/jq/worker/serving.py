"""A worker's main loop: one request from stdin, one reply to stdout. Both engines share it."""

import marshal
from collections.abc import Iterator
from typing import Any, Final, Protocol

from shell.platform.pipes import HEADER_SIZE, frame, poll_for_input
from shell.platform.spinner import Spinner

from .progress import Packed
from .protocol import COMPILE, PAUSED, RUN, Source, Task

_MOST_PAUSED: Final = 32


class Engine(Protocol):
    def check(self, sources: list[Source]) -> list[bytes | None]:
        """Each source's compile error, if any."""

    def start(self, task: Task) -> Iterator[Packed]: ...

    def set_zone(self, zone: str | None) -> None: ...

    def tidy(self, *, is_idle: bool) -> None:
        """What can wait until the reply is on its way."""


class Server:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._latest: Iterator[Packed] | None = None
        self._zone: str | None = None
        self._paused: dict[int, tuple[Iterator[Packed], str | None]] = {}

    def answer(self, tickets: tuple[int, ...], verb: int, body: Any) -> Any:
        if self._paused:
            self._paused = {ticket: job for ticket, job in self._paused.items() if ticket in tickets}
        if verb == COMPILE:
            return self._engine.check(list(map(Source._make, body)))
        if verb == RUN:
            task = Task._make(body)
            self._paused.pop(task.ticket, None)
            return self._advance(task.ticket, self._engine.start(task), task.zone)
        return self._advance(body, *self._paused.pop(body)) if body in self._paused else None

    def tidy(self) -> None:
        self._latest = None
        self._engine.tidy(is_idle=not self._paused)

    def _advance(self, ticket: int, replies: Iterator[Packed], zone: str | None) -> Packed:
        if zone != self._zone:
            self._zone = zone
            self._engine.set_zone(zone)
        self._latest = replies
        state, *_ = reply = next(replies)
        if state == PAUSED:
            if len(self._paused) == _MOST_PAUSED:
                del self._paused[next(iter(self._paused))]
            self._paused[ticket] = replies, zone
        return reply


def answer_requests(engine: Engine) -> None:
    server, spinner = Server(engine), Spinner(poll_for_input(0))
    # With a larger buffer, a request could wait in it while the spinner watches the pipe.
    with open(0, "rb", buffering=HEADER_SIZE) as requests, open(1, "wb") as replies:
        while header := requests.read(HEADER_SIZE):
            size = int.from_bytes(header)
            replies.write(frame(server.answer(*marshal.loads(requests.read(size)))))
            replies.flush()
            server.tidy()
            spinner.spin_for_input()
