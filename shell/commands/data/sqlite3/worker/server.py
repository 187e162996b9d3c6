"""A worker's main loop: one task from stdin, one reply to stdout."""

import marshal

from shell.platform.limits import limit_self, restart_if_grown, sealed
from shell.platform.pipes import HEADER_SIZE, frame

from .protocol import Reply, Task
from .session import Session
from .world import World

#: What the worker takes with no task.
_OWN_MEMORY = 32 * 1024**2


def serve() -> None:
    limit_self(address_space=2**62, stack=64 * 1024**2)
    # The host kills a worker whose pipe has closed, so that must wait until a `MemoryError` has been printed.
    with open(0, "rb") as requests, open(1, "wb", closefd=False) as replies:
        while header := requests.read(HEADER_SIZE):
            _, _, body = marshal.loads(requests.read(int.from_bytes(header)))
            replies.write(frame(tuple(_answer(Task._make(body)))))
            replies.flush()
            del body
            restart_if_grown()


def _answer(task: Task) -> Reply:
    """A `MemoryError` ends the worker, which is how the host hears of it."""
    world = World(task)
    with sealed(data=_OWN_MEMORY + int(min(task.max_memory, 2**60))):
        return world.reply(Session(world).run)
