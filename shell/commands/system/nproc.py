"""nproc: the sandbox's processors, never the host's."""

from shell.commands.helpers.filters import without_operands
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options
from shell.text.formats import parse_count

PROCESSORS = 4
_OPTIONS = Options("all ignore=")


def run_nproc(context: Context, args: list[str]) -> int:
    ignored = without_operands(_OPTIONS, args).get("ignore")
    if ignored is not None and not (ignored.isascii() and ignored.isdigit()):
        raise CommandError(f"invalid number: ‘{ignored}’")
    context.stdout.write(f"{max(1, PROCESSORS - parse_count(ignored or ''))}\n")
    return 0
