"""The bounds on what all the runs in a process share."""

from shell import set_bound


def set_shared_limits(
    *,
    threads: int | None = None,
    workers: int | None = None,
    connections: int | None = None,
    code_tools: int | None = None,
) -> None:
    """Bound what all the runs in this process may have at once. Further calls wait their turn.

    `threads` is for sync callbacks on pool threads, and as many again for approval hooks and for input: 192.
    `workers` is for jq's processes, and as many again for sqlite3: the cores plus 8.
    `connections` is for each API or MCP server over HTTP: 192.
    `code_tools` is for Deno's processes: 24.

    A third of each is kept for runs that have none.
    It may be called at any time, and one that is left out stays as it is.

    >>> set_shared_limits(threads=192)
    """
    given = {"threads": threads, "workers": workers, "connections": connections, "code_tools": code_tools}
    bounds = {name: size for name, size in given.items() if size is not None}
    for name, size in bounds.items():
        if type(size) is not int or size < 1:
            raise ValueError(f"{name} must be a whole number above 0, not {size!r}")
    for name, size in bounds.items():
        set_bound(name, size)
