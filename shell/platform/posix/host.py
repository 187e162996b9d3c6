"""The host's own process."""

import os
import sys
from collections.abc import Callable

assert sys.platform != "win32"


def processor_count() -> int:
    """The processors that this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def yield_processor() -> None:
    os.sched_yield()


def after_fork(callback: Callable[[], None]) -> None:
    """Call this in each forked copy of the host, which has none of its threads or children."""
    os.register_at_fork(after_in_child=callback)


def around_fork(before: Callable[[], None], after: Callable[[], None]) -> None:
    """Call `before` ahead of each fork, and `after` in both processes."""
    os.register_at_fork(before=before, after_in_parent=after, after_in_child=after)
