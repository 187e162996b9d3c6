"""tty: there is never a terminal."""

from shell.commands.helpers.filters import without_operands
from shell.context import Context
from shell.options import Options

_OPTIONS = Options("s|silent|quiet", status=2)


def run_tty(context: Context, args: list[str]) -> int:
    if "s" not in without_operands(_OPTIONS, args):
        context.stdout.write("not a tty\n")
    return 1
