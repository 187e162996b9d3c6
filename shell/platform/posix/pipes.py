"""Waiting on a pipe."""

import select
import sys
from collections.abc import Callable

assert sys.platform != "win32"


def poll_for_input(descriptor: int) -> Callable[[float], object]:
    return _poll(descriptor, select.POLLIN)


def poll_for_room(descriptor: int) -> Callable[[float], object]:
    return _poll(descriptor, select.POLLOUT)


def _poll(descriptor: int, event: int) -> Callable[[float], object]:
    poller = select.poll()
    poller.register(descriptor, event)
    return poller.poll
