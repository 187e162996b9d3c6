"""Waiting on a pipe, and marking where its messages end."""

import marshal
import select
from collections.abc import Callable
from typing import TypeAlias

#: Waits up to so many milliseconds. The result is true if the pipe is ready, or its other end has closed.
Poll: TypeAlias = Callable[[float], object]
HEADER_SIZE = 8


def frame(message: object) -> bytes:
    """A message between the host and a worker: marshalled, after its length."""
    body = marshal.dumps(message)  # type: ignore[arg-type]
    return len(body).to_bytes(HEADER_SIZE) + body


def poll_for_input(descriptor: int) -> Poll:
    return _poll(descriptor, select.POLLIN)


def poll_for_room(descriptor: int) -> Poll:
    return _poll(descriptor, select.POLLOUT)


def _poll(descriptor: int, event: int) -> Poll:
    poller = select.poll()
    poller.register(descriptor, event)
    return poller.poll
