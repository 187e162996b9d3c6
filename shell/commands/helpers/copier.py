"""Copies files and trees, as the options of cp say."""

import errno
import re

from shell.commands.helpers.metadata import kind_of
from shell.commands.helpers.paths import canonical
from shell.commands.helpers.targets import (
    REPLACING_OPTIONS,
    TARGET_OPTIONS,
    Replacing,
    backup_note,
    require_distinct,
    require_same_kind,
    require_unused,
)
from shell.commands.helpers.trees import Entry, Follow, Report, directory_name, joined, quoted, walk
from shell.errors import CommandError
from shell.fs import Directory, File, Node, Symlink
from shell.options import Options, Parsed
from shell.streams import os_error

CP_OPTIONS = Options(
    f"{TARGET_OPTIONS} {REPLACING_OPTIONS} a|archive d r|R|recursive H L|dereference P|no-dereference p "
    "preserve=? no-preserve= l|link s|symbolic-link parents remove-destination reflink=? sparse= x|one-file-system"
)

_ATTRIBUTES = frozenset(["mode", "timestamps", "links", "ownership", "context", "xattr"])


class Copier:
    def __init__(self, report: Report, options: Parsed) -> None:
        self.report = report
        self.context = report.context
        self.options = options
        self.replacing = Replacing(report, options, options.last_of("n", "i"))
        self.recursive = "r" in options or "a" in options
        links = options.last_of("a", "d", "P", "H", "L") or ("P" if self.recursive and "l" not in options else "L")
        self.follow = Follow(links) if links in "HL" else Follow.NEVER
        self.preserved = _preserved(options)
        #: Where each file with several names went.
        self.copies: dict[Node, str] = {}
        self.made: dict[str, str] = {}

    def copy(self, source: str, target: str) -> None:
        if self.context.descriptor_at(source) is not None:
            self._write(source, target)
            return
        if "parents" in self.options:
            self._make_parents(source, target)
        # For each directory being copied, the mode that its copy gets once it is filled.
        modes: list[int | None] = []
        top: Node | None = None
        for entry in walk(self.report, source, self.follow, "cannot stat"):
            name = joined(target, entry.path[len(source) :].lstrip("/")) if entry.depth else target
            try:
                if not isinstance(entry.node, Directory):
                    self._copy_file(entry, name)
                elif not entry.done:
                    entry.pruned = True
                    if entry.node is top:
                        raise CommandError(f"cannot copy a directory, {quoted(source)}, into itself, {quoted(target)}")
                    modes.append(self._enter(entry, name))
                    entry.pruned = False
                    top = top or self.context.fs.stat(self.context.path(target))
                elif not entry.pruned:
                    self._finish(entry.node, name, modes.pop())
            except CommandError as error:
                self.report.fail(error.message)
            except OSError as error:
                self.report.cannot(f"cannot create {kind_of(entry.node).description}", name, error)

    def _make_parents(self, source: str, target: str) -> None:
        context, prefix = self.context, target[: len(target) - len(source.lstrip("/"))]
        context.fs.stat(context.path(source), follow=False)
        for slash in re.finditer(r"(?<=[^/])/+(?=[^/])", source):
            above = source[: slash.start()]
            name = prefix + above.lstrip("/")
            if context.fs.find(context.path(name)) is None:
                context.fs.make_directory(context.path(name))
                self.report.tell(f"{above} -> {name}")

    def _enter(self, entry: Entry, target: str) -> int | None:
        """Make the copy of a directory. Gives the mode that it is to end with, or None if it was there already."""
        if not self.recursive:
            raise CommandError(f"-r not specified; omitting directory {quoted(entry.path)}")
        fs, path = self.context.fs, self.context.path(target)
        if (old := fs.find(path.rstrip("/") or "/", follow=path.endswith("/"))) is not None:
            require_distinct(self.context, entry.path, target, same_node=old is entry.node)
            require_same_kind(entry.node, old, entry.path, target)
            return None
        fs.create(path, Directory(mode=0o700))
        self.report.tell(f"{quoted(entry.path)} -> {quoted(target)}")
        return self._fresh_mode(entry.node, 0o777)

    def _copy_file(self, entry: Entry, target: str) -> None:
        context, source, node = self.context, entry.path, entry.node
        if isinstance(node, Symlink) and self.follow.applies_to(entry):
            raise CommandError(f"cannot stat {quoted(source)}: No such file or directory")
        if context.descriptor_at(target) is not None:
            self._write(source, target)
            return
        fs, path, options = context.fs, context.path(target), self.options
        twin = self.copies.get(node)
        makes_link = isinstance(node, Symlink) or twin is not None or "l" in options or "s" in options
        backup = ""
        if (old := fs.find(path, follow=False)) is not None:
            replaces = makes_link or "remove-destination" in options or bool(self.replacing.backup)
            if not self._may_replace(entry, target, old if replaces else fs.find(path)):
                return
            if "l" in options or twin is not None:
                fs.check_link(path, node if twin is None else fs.stat(twin, follow=False))
            backup = self.replacing.back_up(target)
            forced = "f" in options and (makes_link or not (fs.find(path) or old).mode & 0o200)
            if not backup and (forced or (replaces and not options.last_of("l", "s"))):
                fs.remove(path)
        if not entry.depth and not self.replacing.backup:
            self.made.setdefault(target, source)
        if self.report.verbose:
            self.report.tell(f"{quoted(source)} -> {quoted(target)}{backup_note(backup)}")
        self._create(entry, target, twin)

    def _may_replace(self, entry: Entry, target: str, old: Node | None) -> bool:
        if self.replacing.policy == "n":
            return False
        if old is None:
            raise CommandError(f"not writing through dangling symlink {quoted(target)}")
        if old is entry.node and "l" in self.options:
            return False
        # A link must not replace the file that it points at.
        pointed_at = self.context.fs.find(self.context.path(entry.path))
        require_distinct(self.context, entry.path, target, same_node=old is pointed_at)
        require_same_kind(entry.node, old, entry.path, target)
        if not entry.depth and target in self.made:
            require_unused(self.made, entry.path, target)
        return self.replacing.allows(entry.node, old, target)

    def _create(self, entry: Entry, target: str, twin: str | None) -> None:
        fs, path, node = self.context.fs, self.context.path(target), entry.node
        if "s" in self.options:
            if not entry.path.startswith("/") and canonical(self.context, directory_name(target), "m") != fs.real_path(
                self.context.cwd
            ):
                raise CommandError(f"{target}: can make relative symbolic links only in current directory")
            fs.create(path, Symlink(entry.path))
        elif "l" in self.options or twin is not None:
            fs.link(path, node if twin is None else fs.stat(twin, follow=False))
        elif isinstance(node, Symlink):
            link = fs.create(path, Symlink(node.target))
            if "timestamps" in self.preserved:
                link.set_mtime(node.mtime(self.context.clock))
        else:
            is_new = fs.find(path) is None
            self._write(entry.path, target)
            self._finish(node, target, self._fresh_mode(node, 0o666) if is_new else None)
            if "links" in self.preserved and fs.link_count(node) > 1:
                self.copies[node] = path

    def _write(self, source: str, target: str) -> None:
        try:
            reader = self.context.open(source)
        except OSError as error:
            raise CommandError(f"cannot open {quoted(source)} for reading: {error.strerror}") from None
        if target.endswith("/") and self.context.fs.find(self.context.path(target)) is None:
            with reader:
                raise os_error(errno.ENOTDIR)
        if self.context.descriptor_at(target) is not None:
            self.report.flush()
        with reader, self.context.open(target, "w") as writer:
            for chunk in reader.chunks(self.context.budget):
                writer.write(chunk)

    def _fresh_mode(self, original: Node, default: int) -> int:
        refused = ",".join(self.options.all("no-preserve")).split(",")
        return (default if "mode" in refused or "all" in refused else original.mode & 0o777) & ~self.context.fs.umask

    def _finish(self, original: Node, target: str, fresh_mode: int | None) -> None:
        copy = self.context.fs.stat(self.context.path(target))
        if isinstance(copy, File | Directory):
            mode = original.mode if "mode" in self.preserved else fresh_mode
            if mode is not None and mode != copy.mode:
                copy.set_mode(mode)
            if "timestamps" in self.preserved:
                copy.set_mtime(original.mtime(self.context.clock))


def _preserved(options: Parsed) -> set[str]:
    preserved: set[str] = set()
    for key, value in options.ordered:
        if key in ("a", "d", "p", "preserve", "no-preserve"):
            names = set((value or {"a": "all", "d": "links"}.get(key, "mode,timestamps")).split(","))
            if unknown := names - _ATTRIBUTES - {"all"}:
                raise CommandError(f"invalid argument '{min(unknown)}' for '--{key}'")
            names |= _ATTRIBUTES if "all" in names else set()
            preserved = preserved - names if key == "no-preserve" else preserved | names
    return preserved
