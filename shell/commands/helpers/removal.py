"""Removes files and trees, for rm and mv."""

from shell.commands.helpers.metadata import kind_of
from shell.commands.helpers.trees import Entry, Follow, Report, quoted, walk
from shell.fs import Directory


def remove_tree(report: Report, name: str, *, ask: bool = False) -> None:
    # Directories in which something is left, whose own failure would be no news.
    kept: set[str] = set()
    for entry in walk(report, name, Follow.NEVER, "cannot remove"):
        node = entry.node
        if isinstance(node, Directory) and not entry.done:
            if ask and node.names() and not report.confirm(f"descend into directory {quoted(entry.path)}"):
                entry.pruned = True
                kept.add(entry.path)
        elif (entry.path in kept or not remove_entry(report, entry, ask=ask)) and entry.parent:
            kept.add(entry.parent.path)


def remove_entry(report: Report, entry: Entry, *, ask: bool) -> bool:
    name, node, context = entry.path, entry.node, report.context
    if ask and not report.confirm(f"remove {kind_of(node).description} {quoted(name)}"):
        return False
    try:
        # While it waited for an answer or worked within a directory, another job may have changed the entry.
        if not (ask or entry.done) and entry.parent and isinstance(entry.parent.node, Directory):
            context.fs.unlink(entry.parent.node, entry.name, node)
        else:
            context.fs.remove(context.path(name))
    except OSError as error:
        report.cannot("cannot remove", name, error)
        return False
    if report.verbose:
        report.tell(f"removed {'directory ' * isinstance(node, Directory)}{quoted(name)}")
    return True
