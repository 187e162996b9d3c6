"""The host's own process, which never forks."""

import os
import sys
import time
from collections.abc import Callable

assert sys.platform == "win32"


def processor_count() -> int:
    return os.cpu_count() or 1


def yield_processor() -> None:
    time.sleep(0)


def after_fork(callback: Callable[[], None]) -> None:
    pass


def around_fork(before: Callable[[], None], after: Callable[[], None]) -> None:
    pass
