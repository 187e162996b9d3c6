"""How `break`, `continue`, `return` and `exit` leave the closures that they are in."""


class Jump(Exception):
    """The facts travel in `args`, since an `__init__` would double the cost of raising."""


class Break(Jump):
    """`args` is the number of loops to leave, and their status."""


class Continue(Jump):
    """`args[0]` is the loop to go on with, counted from the innermost."""


class Return(Jump):
    """`args[0]` is the status."""


class Exit(Jump):
    """`args[0]` is the status."""


class Abandon(Exit):
    """Drops the rest of the top-level command, through any `eval` or `source`. A subshell ends."""
