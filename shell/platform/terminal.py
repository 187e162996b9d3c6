"""The terminal that the host was started from, and its standard streams."""

import sys

if sys.platform == "win32":
    from shell.platform.windows.terminal import (
        discard_typed_input,
        is_broken_pipe,
        is_terminal,
        open_terminal,
        use_plain_streams,
    )
else:
    from shell.platform.posix.terminal import (
        discard_typed_input,
        is_broken_pipe,
        is_terminal,
        open_terminal,
        use_plain_streams,
    )

__all__ = ["discard_typed_input", "is_broken_pipe", "is_terminal", "open_terminal", "use_plain_streams"]
