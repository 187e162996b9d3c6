"""Bounds that a worker puts on itself. Sizes are in bytes."""

import sys

if sys.platform == "win32":
    from shell.platform.windows.limits import limit_self, restart_if_grown, sealed
else:
    from shell.platform.posix.limits import limit_self, restart_if_grown, sealed

__all__ = ["limit_self", "restart_if_grown", "sealed"]
