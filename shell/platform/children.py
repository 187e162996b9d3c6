"""Child processes: spawning, watching, killing and reaping them."""

import sys

if sys.platform == "win32":
    from shell.platform.windows.children import Child, Exit
else:
    from shell.platform.posix.children import Child, Exit

__all__ = ["Child", "Exit"]
