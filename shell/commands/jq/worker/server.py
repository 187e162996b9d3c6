"""The worker that calls libjq's C functions."""

from collections.abc import Iterator

from .compiler import Compiler
from .confinement import confine, set_zone
from .job import Job
from .output import OutputBuffer
from .progress import Packed
from .protocol import Task
from .serving import answer_requests


class _Engine(Compiler):
    set_zone = staticmethod(set_zone)

    def __init__(self) -> None:
        super().__init__()
        self._output = OutputBuffer()

    def start(self, task: Task) -> Iterator[Packed]:
        return Job(task, self._output).replies(self)

    def tidy(self, *, is_idle: bool) -> None:
        self.trim()
        if is_idle:
            self._output.trim()


def serve() -> None:
    confine()
    answer_requests(_Engine())
