"""dirname: all but the last part of a path."""

from shell.commands.helpers.filters import terminator
from shell.commands.helpers.trees import directory_name, required_operands
from shell.context import Context
from shell.options import Options

_OPTIONS = Options("z|zero")


def run_dirname(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    end = terminator(options)
    context.stdout.write("".join([directory_name(path) + end for path in required_operands(options)]))
    return 0
