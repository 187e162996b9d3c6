"""What cp, mv and ln share: which name each source gets, and what happens to a file that has it already."""

import errno
import posixpath
import re

from shell.commands.helpers.paths import canonical
from shell.commands.helpers.trees import Report, base_name, directory_name, joined, quoted
from shell.context import Context
from shell.errors import CommandError
from shell.fs import Directory, Node
from shell.options import Parsed
from shell.streams import os_error

TARGET_OPTIONS = "b backup=? S|suffix= f|force i|interactive t|target-directory= T|no-target-directory v|verbose"
REPLACING_OPTIONS = "n|no-clobber u|update strip-trailing-slashes"

_BACKUP_METHODS = {"none": "", "off": "", "simple": "simple", "never": "simple", "existing": "existing"}
_BACKUP_METHODS |= {"nil": "existing", "numbered": "numbered", "t": "numbered"}
_BACKUP_NUMBER = re.compile(r"\.~([1-9][0-9]*)~")


def pairs(context: Context, options: Parsed, *, follow: bool = True) -> list[tuple[str, str]]:
    """Each source, with the name that it is to get."""
    sources, directory = options.operands, options.get("t")
    if not sources:
        raise CommandError("missing file operand")
    if directory is not None and "T" in options:
        raise CommandError("cannot combine --target-directory (-t) and --no-target-directory (-T)")
    if directory is None:
        if len(sources) == 1:
            raise CommandError(f"missing destination file operand after {quoted(sources[0])}")
        if len(sources) > 2 and "T" in options:
            raise CommandError(f"extra operand {quoted(sources[2])}")
        *sources, directory = sources
    if "strip-trailing-slashes" in options:
        sources = [source.rstrip("/") or source for source in sources]
    node = context.fs.find(context.path(directory), follow=follow)
    if isinstance(node, Directory) and "T" not in options:
        names = [source.lstrip("/") if "parents" in options else base_name(source) for source in sources]
        return [
            (source, joined(directory, "." if name == ".." else name))
            for source, name in zip(sources, names, strict=True)
        ]
    if len(sources) > 1 or "t" in options or "parents" in options:
        raise CommandError(f"target {quoted(directory)}: {os_error(errno.ENOTDIR if node else errno.ENOENT).strerror}")
    return [(sources[0], directory)]


class Replacing:
    """What the options say about a target that is there already."""

    def __init__(self, report: Report, options: Parsed, policy: str | None) -> None:
        self.report = report
        self.context = context = report.context
        #: `n` never replaces, and `i` asks.
        self.policy = policy
        self.only_older = "u" in options
        self.suffix = options.get("S") or context.getenv("SIMPLE_BACKUP_SUFFIX") or "~"
        self.backup = ""
        if options.last_of("b", "backup", "S"):
            method = options.get("backup") or context.getenv("VERSION_CONTROL") or "existing"
            if method not in _BACKUP_METHODS:
                raise CommandError(f"invalid argument '{method}' for 'backup type'")
            self.backup = _BACKUP_METHODS[method]
        if self.backup and policy == "n":
            raise CommandError("options --backup and --no-clobber are mutually exclusive")

    def allows(self, new: Node, old: Node, target: str) -> bool:
        clock = self.context.clock
        if self.policy == "n":
            return False
        if self.only_older and not isinstance(new, Directory) and new.mtime(clock) <= old.mtime(clock):
            return False
        return self.policy != "i" or self.report.confirm(f"overwrite {quoted(target)}")

    def back_up(self, target: str) -> str:
        """Move `target` aside if backups are wanted. Gives its new name, or ""."""
        if not self.backup:
            return ""
        fs, path, name = self.context.fs, self.context.path(target), base_name(target)
        siblings = [sibling for sibling in fs.names(directory_name(path)) if sibling.startswith(name)]
        numbers = [int(found[1]) for sibling in siblings if (found := _BACKUP_NUMBER.fullmatch(sibling, len(name)))]
        numbered = self.backup == "numbered" or (self.backup == "existing" and numbers)
        backup = target.rstrip("/") + (f".~{max(numbers, default=0) + 1}~" if numbered else self.suffix)
        fs.rename(path, self.context.path(backup))
        return backup


def backup_note(backup: str) -> str:
    return f" (backup: {quoted(backup)})" if backup else ""


def require_distinct(context: Context, source: str, target: str, *, same_node: bool) -> None:
    if same_node or own_path(context, source) == own_path(context, target):
        raise CommandError(f"{quoted(source)} and {quoted(target)} are the same file")


def own_path(context: Context, name: str) -> str:
    """The real path of a name, which may itself be a link."""
    return posixpath.normpath(joined(canonical(context, directory_name(name), "m"), base_name(name)))


def require_same_kind(new: Node, old: Node, source: str, target: str) -> None:
    if isinstance(new, Directory) and not isinstance(old, Directory):
        raise CommandError(f"cannot overwrite non-directory {quoted(target)} with directory {quoted(source)}")
    if isinstance(old, Directory) and not isinstance(new, Directory):
        raise CommandError(f"cannot overwrite directory {quoted(target)} with non-directory")


def require_unused(made: dict[str, str], source: str, target: str) -> None:
    """In `mv a/x b/x dir`, the second x must not wipe out the first."""
    if made.setdefault(target, source) != source:
        raise CommandError(f"will not overwrite just-created {quoted(target)} with {quoted(source)}")
