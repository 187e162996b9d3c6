"""cp, mv and ln."""

import errno
import posixpath

from shell.commands.copy.copier import Copier
from shell.commands.copy.targets import (
    Replacing,
    backup_note,
    own_path,
    pairs,
    require_distinct,
    require_same_kind,
    require_unused,
)
from shell.commands.files import remove_tree
from shell.commands.paths import canonical, is_within
from shell.commands.trees import Report, directory_name, quoted
from shell.context import Context
from shell.errors import CommandError
from shell.fs import Directory, Node, Symlink
from shell.options import Options, Parsed
from shell.streams import os_error

_SHARED = "b backup=? S|suffix= f|force i|interactive t|target-directory= T|no-target-directory v|verbose"
_REPLACING = "n|no-clobber u|update strip-trailing-slashes"
_CP = Options(
    f"{_SHARED} {_REPLACING} a|archive d r|R|recursive H L|dereference P|no-dereference p preserve=? no-preserve= "
    "l|link s|symbolic-link parents remove-destination reflink=? sparse= x|one-file-system"
)
_MV = Options(f"{_SHARED} {_REPLACING}")
_LN = Options(f"{_SHARED} s|symbolic n|no-dereference r|relative L|logical P|physical")

_LONGEST_LINK = 4095


def run_cp(context: Context, args: list[str]) -> int:
    options = _CP.parse(args)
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


def run_mv(context: Context, args: list[str]) -> int:
    options = _MV.parse(args)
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
    Copier(steps, _CP.parse(["--archive", "--remove-destination"])).copy(source, target)
    if not steps.status:
        remove_tree(steps, source)
    report.status = max(report.status, steps.status)


def run_ln(context: Context, args: list[str]) -> int:
    options = _LN.parse(args)
    if "r" in options and "s" not in options:
        raise CommandError("cannot do --relative without --symbolic")
    if len(options.operands) == 1 and not options.last_of("t", "T"):
        options.operands.append(".")
    with Report(context, verbose="v" in options) as report:
        replacing = Replacing(report, options, options.last_of("i", "f"))
        for source, target in pairs(context, options, follow="n" not in options):
            context.budget.checkpoint()
            try:
                _link(replacing, options, source, target)
            except CommandError as error:
                report.fail(error.message)
            except OSError as error:
                report.cannot(f"failed to create {'symbolic' if 's' in options else 'hard'} link", target, error)
    return report.status


def _link(replacing: Replacing, options: Parsed, source: str, target: str) -> None:
    context, backup, symbolic = replacing.context, "", "s" in options
    fs, path = context.fs, context.path(target)
    node = _symbolic_link(context, source, target, "r" in options) if symbolic else _linkable(context, source, options)
    if (old := fs.find(path, follow=False)) is not None and (replacing.policy or replacing.backup):
        if isinstance(old, Directory):
            raise CommandError(f"{target}: cannot overwrite directory")
        require_distinct(context, source, target, same_node=False)
        if not replacing.allows(node, old, target):
            return
        if not symbolic:
            fs.check_link(path, node)
        if not (backup := replacing.back_up(target)):
            fs.remove(path)
    if symbolic:
        fs.create(path, node)
    else:
        fs.link(path, node)
    shown = f"-> {quoted(node.target)}" if symbolic and isinstance(node, Symlink) else f"=> {quoted(source)}"
    replacing.report.tell(f"{backup and quoted(backup) + ' ~ '}{quoted(target)} {shown}")


def _symbolic_link(context: Context, source: str, target: str, relative: bool) -> Symlink:
    if not source or len(source) > _LONGEST_LINK:
        raise os_error(errno.ENAMETOOLONG if source else errno.ENOENT)
    if relative:
        source = posixpath.relpath(canonical(context, source, "m"), canonical(context, directory_name(target), "m"))
    return Symlink(source)


def _linkable(context: Context, source: str, options: Parsed) -> Node:
    try:
        node = context.fs.stat(context.path(source), follow=options.last_of("L", "P") == "L")
    except OSError as error:
        raise CommandError(f"failed to access {quoted(source)}: {error.strerror}") from None
    if isinstance(node, Directory):
        raise CommandError(f"{source}: hard link not allowed for directory")
    return node
