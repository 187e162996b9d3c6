"""The terminal that the host was started from."""

import sys

if sys.platform == "win32":
    from shell.platform.windows.terminal import discard_typed_input, open_terminal
else:
    from shell.platform.posix.terminal import discard_typed_input, open_terminal

__all__ = ["discard_typed_input", "open_terminal"]
