"""Canonical paths, for realpath, readlink, cp, mv and ln."""

import errno
import posixpath

from shell.commands.helpers.trees import joined
from shell.context import Context
from shell.fs import Symlink

_MOST_LINKS = 40


def is_within(path: str, directory: str) -> bool:
    return joined(path, "").startswith(joined(directory, ""))


def canonical(context: Context, name: str, mode: str) -> str:
    """The path without links or dots. In mode `e` all of it must exist, in `f` all but the last part, in `m` none."""
    fs, path = context.fs, context.path(name)
    if mode == "e":
        fs.stat(path)
    try:
        return fs.real_path(path)
    except OSError as error:
        if mode != "m" or not name or error.errno == errno.ENAMETOOLONG:
            raise
    pending, resolved, links = path.split("/")[::-1], "/", 0
    while pending:
        context.budget.checkpoint()
        candidate = posixpath.normpath(joined(resolved, pending.pop()))
        node = fs.find(candidate, follow=False)
        if isinstance(node, Symlink) and links < _MOST_LINKS:
            links += 1
            pending += node.target.split("/")[::-1]
            resolved = "/" if node.target.startswith("/") else resolved
        else:
            resolved = candidate
    return resolved
