"""sleep: waits."""

from shell.commands.helpers.durations import parse_duration
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options

_OPTIONS = Options("")


def run_sleep(context: Context, args: list[str]) -> int:
    durations = _OPTIONS.parse(args).operands
    if not durations:
        raise CommandError("missing operand")
    context.scheduler.sleep(sum(map(parse_duration, durations)))
    return 0
