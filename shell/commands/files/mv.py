"""mv: moves or renames files."""

import errno

from shell.commands.helpers.copier import CP_OPTIONS, Copier
from shell.commands.helpers.paths import is_within
from shell.commands.helpers.removal import remove_tree
from shell.commands.helpers.targets import (
    REPLACING_OPTIONS,
    TARGET_OPTIONS,
    Replacing,
    backup_note,
    own_path,
    pairs,
    require_distinct,
    require_same_kind,
    require_unused,
)
from shell.commands.helpers.trees import Report, quoted
from shell.context import Context
from shell.errors import CommandError
from shell.fs import Directory
from shell.options import Options

_OPTIONS = Options(f"{TARGET_OPTIONS} {REPLACING_OPTIONS}")


def run_mv(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    made: dict[str, str] = {}
    with Report(context, verbose="v" in options) as report:
        replacing = Replacing(report, options, options.last_of("n", "i", "f"))
        for source, target in pairs(context, options):
            context.budget.checkpoint()
            try:
                _move(replacing, source, target, made)
            except CommandError as error:
                report.fail(error.message)
            except OSError as error:
                report.cannot(f"cannot move {quoted(source)} to", target, error)
    return report.status


def _move(replacing: Replacing, source: str, target: str, made: dict[str, str]) -> None:
    context, backup = replacing.context, ""
    fs, old_path, new_path = context.fs, context.path(source), context.path(target)
    try:
        node = fs.stat(old_path, follow=False)
    except OSError as error:
        raise CommandError(f"cannot stat {quoted(source)}: {error.strerror}") from None
    if (old := fs.find(new_path, follow=False)) is not None:
        if replacing.policy == "n":
            return
        require_distinct(context, source, target, same_node=old is node or old is fs.find(old_path))
        if not replacing.allows(node, old, target):
            return
        if not replacing.backup:
            require_same_kind(node, old, source, target)
            require_unused(made, source, target)
        backup = replacing.back_up(target)
    if isinstance(node, Directory) and is_within(own_path(context, target), own_path(context, source)):
        raise CommandError(f"cannot move {quoted(source)} to a subdirectory of itself, {quoted(target)}")
    try:
        fs.rename(old_path, new_path)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _move_between_devices(replacing.report, source, target)
    made[target] = source
    if replacing.report.verbose:
        replacing.report.tell(f"renamed {quoted(source)} -> {quoted(target)}{backup_note(backup)}")


def _move_between_devices(report: Report, source: str, target: str) -> None:
    """Copy, and remove the source only if all of it arrived."""
    context = report.context
    report.flush()
    steps = Report(context)
    Copier(steps, CP_OPTIONS.parse(["--archive", "--remove-destination"])).copy(source, target)
    if not steps.status:
        remove_tree(steps, source)
    report.status = max(report.status, steps.status)
