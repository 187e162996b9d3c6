"""printenv: prints exported variables."""

from shell.commands.system.env import list_variables
from shell.context import Context
from shell.options import Options

_OPTIONS = Options("0|null", permute=False, status=2)


def run_printenv(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    end = "\0" if "0" in options else "\n"
    if not options.operands:
        list_variables(context, context.environment(), end)
    status = 0
    for name in options.operands:
        if (value := context.getenv(name)) is None:
            status = 1
        else:
            context.stdout.write(value + end)
    return status
