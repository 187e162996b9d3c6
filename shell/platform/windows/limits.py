"""Bounds that a worker puts on itself."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

assert sys.platform == "win32"

from shell.platform.windows.jobs import Job

_job: Job
_usual_bound: int


def limit_self(*, address_space: int, stack: int) -> None:
    """Bound this process's memory. The main thread's stack cannot grow: a worker that needs more starts a thread."""
    global _job, _usual_bound
    _job, _usual_bound = Job(os.getpid(), kills=False), address_space
    _job.limit_memory(address_space)


@contextmanager
def sealed(*, data: int) -> Iterator[None]:
    """Within the block, this process has so much data at most. Windows has no bound on open files."""
    _job.limit_memory(min(data, _usual_bound))
    try:
        yield
    finally:
        _job.limit_memory(_usual_bound)


def restart_if_grown() -> None:
    """There is no need: the kernel counts what is in use now."""
