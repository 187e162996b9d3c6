"""The worker that uses the binding's Python API."""

import threading
from collections.abc import Iterator

from shell.platform.limits import limit_self

from ..progress import Packed
from ..protocol import MEMORY_CAP, STACK_CAP, Task
from ..serving import answer_requests
from .compiler import Compiler
from .job import Job, Output


class _Engine(Compiler):
    def start(self, task: Task) -> Iterator[Packed]:
        return Job(task, Output()).replies(self)

    def set_zone(self, zone: str | None) -> None:
        """Each job has its zone as data."""

    def tidy(self, *, is_idle: bool) -> None:
        self.trim()


def serve() -> None:
    limit_self(address_space=MEMORY_CAP + STACK_CAP, stack=STACK_CAP)
    threading.stack_size(STACK_CAP)
    thread = threading.Thread(target=answer_requests, args=[_Engine()])
    thread.start()
    thread.join()
