"""What tar and unzip share: putting an archive's members among the script's files. gzip makes its files so too."""

import errno
from collections.abc import Callable, Iterable

from shell.commands.archives.compression import Damaged
from shell.commands.helpers.filters import write_bytes
from shell.commands.helpers.trees import Report, base_name, directory_name, joined
from shell.context import Context
from shell.costs import OBJECT_COST
from shell.fs import Directory, File, Symlink
from shell.streams import os_error


def write_file(context: Context, name: str, chunks: Iterable[bytes], mode: int, mtime: float) -> None:
    """Replace what has this name, and never write through a link. Damaged data never replaces a lasting file."""
    fs, path = context.fs, context.path(name)
    old = fs.find(path, follow=False)
    if old is not None and not (isinstance(old, File) and old.mode & 0o200 and fs.link_count(old) == 1):
        fs.remove(path)
    with fs.open(path, "w") as stream:
        try:
            write_bytes(stream, chunks)
        except Damaged:
            stream.abort(os_error(errno.EIO))
            raise
    _stamp(context, name, mode, mtime)


def _stamp(context: Context, name: str, mode: int, mtime: float) -> None:
    node = context.fs.stat(context.path(name))
    if not node.is_mount_point:
        if node.mode != mode:
            node.set_mode(mode)
        node.set_mtime(mtime)


class Extraction:
    """Makes members, and the directories above them. Call `finish` after the last."""

    def __init__(self, report: Report, hold: Callable[[int], None]) -> None:
        self._report = report
        self._context = report.context
        self._hold = hold
        self._directories: dict[str, tuple[int, float]] = {}
        #: The target and time of each symbolic link yet to be made. Like the directories, they go by their real paths.
        self._links: dict[str, tuple[str, float]] = {}

    def directory(self, name: str, mode: int, mtime: float) -> None:
        fs, path = self._context.fs, self._claimed(name)
        if not isinstance(fs.find(path, follow=False), Directory):
            fs.make_directory(self._vacated(path))
        self._hold(OBJECT_COST + len(path))
        self._directories[path] = mode, mtime

    def file(self, name: str, chunks: Iterable[bytes], mode: int, mtime: float) -> None:
        write_file(self._context, self._claimed(name), chunks, mode, mtime)

    def hard_link(self, name: str, target: str) -> None:
        fs = self._context.fs
        node = fs.stat(self._context.path(target), follow=False)
        if (delayed := self._links.get(self._real(target))) is not None:
            self.delayed_symlink(name, *delayed)
        elif isinstance(node, Directory):
            raise PermissionError(0, "Cannot hard link to a directory")
        elif node is not fs.find(self._context.path(name), follow=False):
            fs.check_link(self._claimed(name), node)
            fs.link(self._vacated(name), node)

    def symlink(self, name: str, target: str, mtime: float) -> None:
        if not target or "\0" in target:
            raise OSError(0, "Cannot create symlink: its target is not a name")
        self._context.budget.charge(len(target))
        self._context.fs.create(self._vacated(name), Symlink(target)).set_mtime(mtime)

    def delayed_symlink(self, name: str, target: str, mtime: float) -> None:
        """An empty file stands in until the end, so that no later member is written through the link."""
        self.file(name, (), 0o600, 0)
        self._hold(OBJECT_COST + len(name) + len(target))
        self._links[self._real(name)] = target, mtime

    def finish(self) -> None:
        """Directories get their modes and times last, since filling them needs the one and changes the other."""
        for name in self._report.each([*self._links, *reversed(self._directories)]):
            try:
                if name in self._links:
                    self.symlink(name, *self._links[name])
                else:
                    _stamp(self._context, name, *self._directories[name])
            except OSError as error:
                self._report.fail(f"{name}: {error.strerror}", 2)

    def _real(self, name: str) -> str:
        """The path with links resolved, except in its last part."""
        return joined(self._context.fs.real_path(self._context.path(directory_name(name))), base_name(name))

    def _claimed(self, name: str) -> str:
        """Make the directories above a member, and forget an earlier member of the same name."""
        above = self._context.path(directory_name(name))
        if self._context.fs.find(above) is None:
            self._context.fs.make_directories(above)
        path = self._real(name)
        self._links.pop(path, None)
        self._directories.pop(path, None)
        return path

    def _vacated(self, name: str) -> str:
        path = self._claimed(name)
        if self._context.fs.find(path, follow=False) is not None:
            self._context.fs.remove(path)
        return path
