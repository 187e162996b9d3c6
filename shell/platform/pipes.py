"""Waiting on a pipe."""

import select
from collections.abc import Callable
from typing import TypeAlias

#: Waits up to so many milliseconds. The result is true if the pipe is ready, or its other end has closed.
Poll: TypeAlias = Callable[[float], object]


def poll_for_input(descriptor: int) -> Poll:
    return _poll(descriptor, select.POLLIN)


def poll_for_room(descriptor: int) -> Poll:
    return _poll(descriptor, select.POLLOUT)


def _poll(descriptor: int, event: int) -> Poll:
    poller = select.poll()
    poller.register(descriptor, event)
    return poller.poll
