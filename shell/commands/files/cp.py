"""cp: copies files and trees."""

from shell.commands.helpers.copier import CP_OPTIONS, Copier
from shell.commands.helpers.targets import pairs
from shell.commands.helpers.trees import Report, quoted
from shell.context import Context
from shell.errors import CommandError


def run_cp(context: Context, args: list[str]) -> int:
    options = CP_OPTIONS.parse(args)
    if "l" in options and "s" in options:
        raise CommandError("cannot make both hard and symbolic links")
    with Report(context, verbose="v" in options) as report:
        copier = Copier(report, options)
        for source, target in pairs(context, options):
            context.budget.checkpoint()
            try:
                copier.copy(source, target)
            except OSError as error:
                report.cannot(f"cannot copy {quoted(source)} to", target, error)
    return report.status
