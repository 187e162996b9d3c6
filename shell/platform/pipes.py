"""Waiting on a pipe, and marking where its messages end.

`poll_for_input` gives a function that waits up to so many milliseconds. Its result is true if the pipe is ready,
or its other end has closed.
"""

import marshal
import sys

if sys.platform == "win32":
    from shell.platform.windows.pipes import poll_for_input
else:
    from shell.platform.posix.pipes import poll_for_input

__all__ = ["HEADER_SIZE", "frame", "poll_for_input"]

HEADER_SIZE = 8


def frame(message: object) -> bytes:
    """A message between the host and a worker: marshalled, after its length."""
    body = marshal.dumps(message)  # type: ignore[arg-type]
    return len(body).to_bytes(HEADER_SIZE) + body
