"""Windows runs a `.cmd` or `.bat` file through cmd.exe, which reads its arguments as a command line."""

import re
import shutil
import sys
from collections.abc import Sequence

_OPERATOR = re.compile(r"[&|<>^]")


def check_batch_arguments(program: str, args: Sequence[str]) -> None:
    """Raises ValueError for an argument that would not reach `program` as it is, but run as a command."""
    if sys.platform != "win32":
        return
    # Before Python 3.12, `which` adds no ending to a path, but the MCP SDK does.
    found = shutil.which(program) or shutil.which(f"{program}.cmd") or shutil.which(f"{program}.bat") or ""
    if not found.lower().endswith((".bat", ".cmd")):
        return
    # Only an argument with a space is put in quotes, and a quote within any of them may end those.
    has_quote = any('"' in arg for arg in args)
    for number, arg in enumerate(args, 1):
        if "\n" in arg or (_OPERATOR.search(arg) and (has_quote or " " not in arg)):
            raise ValueError(
                f"{found} is a batch file, so cmd.exe would take the newline or the & | < > ^ in argument {number} for"
                " its own; start the server's real program, such as node, or pass that value in `env`"
            )
