"""whoami: the sandbox's user."""

from shell.commands.helpers.filters import without_operands
from shell.commands.helpers.identity import USER
from shell.context import Context
from shell.options import Options

_OPTIONS = Options("")


def run_whoami(context: Context, args: list[str]) -> int:
    without_operands(_OPTIONS, args)
    context.stdout.write(f"{USER}\n")
    return 0
