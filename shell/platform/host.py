"""The host's own process."""

import sys

if sys.platform == "win32":
    from shell.platform.windows.host import after_fork, around_fork, processor_count, yield_processor
else:
    from shell.platform.posix.host import after_fork, around_fork, processor_count, yield_processor

__all__ = ["after_fork", "around_fork", "processor_count", "yield_processor"]
