"""ln: makes links."""

import errno
import posixpath

from shell.commands.helpers.paths import canonical
from shell.commands.helpers.targets import TARGET_OPTIONS, Replacing, pairs, require_distinct
from shell.commands.helpers.trees import Report, directory_name, quoted
from shell.context import Context
from shell.errors import CommandError
from shell.fs import Directory, Node, Symlink
from shell.options import Options, Parsed
from shell.streams import os_error

_OPTIONS = Options(f"{TARGET_OPTIONS} s|symbolic n|no-dereference r|relative L|logical P|physical")

_LONGEST_LINK = 4095


def run_ln(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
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
