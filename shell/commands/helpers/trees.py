"""What the file commands share: a walk over a tree, and a way to report on many files and carry on."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from types import TracebackType
from typing import Self

from shell.context import Context
from shell.errors import CommandError
from shell.fs import Directory, Node, Symlink
from shell.options import Parsed
from shell.streams import os_error

_BUFFER_SIZE = 16 * 1024
_ENTRIES_BETWEEN_CHECKS = 32


def base_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2] or path[:1]


def directory_name(path: str) -> str:
    above = path.rstrip("/").rpartition("/")[0].rstrip("/")
    return above or ("/" if path.startswith("/") else ".")


def joined(directory: str, name: str) -> str:
    return directory + name if directory.endswith("/") else f"{directory}/{name}"


def quoted(name: str) -> str:
    """A file name as GNU's messages show it."""
    if "'" in name and not any(special in name for special in '"$`\\!'):
        return f'"{name}"'
    return "'" + name.replace("'", "'\\''") + "'"


def required_operands(options: Parsed) -> list[str]:
    if not options.operands:
        raise CommandError("missing operand")
    return options.operands


class Report:
    """Buffers a command's output, keeps it in order with its errors, and remembers whether there were any."""

    def __init__(self, context: Context, *, verbose: bool = False, quiet: bool = False) -> None:
        self.context = context
        self.verbose = verbose
        self.quiet = quiet
        self.status = 0
        self._buffer = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if error is None or isinstance(error, Exception):
            self.flush()

    def each(self, names: list[str]) -> Iterator[str]:
        for name in names:
            self.context.budget.checkpoint()
            yield name

    def write(self, text: str) -> None:
        self._buffer += text
        if len(self._buffer) > _BUFFER_SIZE:
            self.flush()

    def tell(self, line: str) -> None:
        """A line for `--verbose`."""
        if self.verbose:
            self.write(f"{line}\n")

    def flush(self) -> None:
        if self._buffer:
            text, self._buffer = self._buffer, ""
            try:
                self.context.stdout.write(text)
            except OSError as error:
                raise CommandError(f"write error: {error.strerror}") from None

    def fail(self, message: str, status: int = 1) -> None:
        self.flush()
        if not self.quiet:
            self.context.error(message)
        self.status = max(self.status, status)

    def cannot(self, action: str, name: str, error: OSError, status: int = 1) -> None:
        """With no `action`, this is worded as find words it."""
        subject = f"{action} {quoted(name)}" if action else f"‘{name}’"
        self.fail(f"{subject}: {error.strerror}", status)

    def confirm(self, question: str) -> bool:
        """Ask on stderr, and read the answer from stdin."""
        self.flush()
        context = self.context
        context.inform(f"{context.argv[0]}: {question}? ")
        return context.stdin.read_line(context.budget).startswith(("y", "Y"))


class Follow(Enum):
    """Which symbolic links stand for what they point at, by the option that says so."""

    NEVER = "P"
    OPERANDS = "H"
    ALWAYS = "L"

    def applies_to(self, entry: Entry) -> bool:
        return self is Follow.ALWAYS or (self is Follow.OPERANDS and not entry.depth)


@dataclass(slots=True)
class Entry:
    """A file that a walk has reached. A directory is given twice: before its contents, and after with `done` set."""

    path: str
    name: str
    node: Node
    depth: int = 0
    parent: Entry | None = None
    done: bool = False
    #: Set this on a directory to skip its contents.
    pruned: bool = False


def followed(context: Context, path: str, node: Node) -> Node:
    """What `node` points at, or the link itself if it dangles."""
    if isinstance(node, Symlink):
        try:
            return context.fs.stat(context.path(path))
        except (FileNotFoundError, NotADirectoryError):
            pass
    return node


def look_up(context: Context, path: str, *, follow: bool) -> Node:
    """The node for an operand, even if it is a dangling link."""
    node = context.fs.stat(context.path(path), follow=False)
    return followed(context, path, node) if follow else node


def child(directory: Node, name: str) -> Node | None:
    if not directory.mode & 0o100:
        raise os_error(errno.EACCES)
    return directory.get(name) if isinstance(directory, Directory) else None


def walk(report: Report, top: str, follow: Follow, action: str) -> Iterator[Entry]:
    """`top` and everything below it, in order of name. What cannot be reached is reported with `action`."""
    context = report.context
    try:
        first = Entry(top, base_name(top), look_up(context, top, follow=follow is not Follow.NEVER))
    except OSError as error:
        report.cannot(action, top, error)
        return
    yield first
    stack = [(first, _contents(report, first, follow, action))] if isinstance(first.node, Directory) else []
    while stack:
        context.budget.checkpoint()
        directory, contents = stack[-1]
        for entry in contents:
            yield entry
            if isinstance(entry.node, Directory):
                stack.append((entry, _contents(report, entry, follow, action)))
                break
        else:
            stack.pop()
            directory.done = True
            yield directory


def _contents(report: Report, directory: Entry, follow: Follow, action: str) -> Iterator[Entry]:
    if directory.pruned:
        return
    context, prefix = report.context, joined(directory.path, "")
    try:
        names = context.fs.names(context.path(directory.path))
    except OSError as error:
        report.cannot(action, directory.path, error)
        return
    for count, name in enumerate(names, 1):
        if not count % _ENTRIES_BETWEEN_CHECKS:
            context.budget.checkpoint()
        path = prefix + name
        try:
            node = child(directory.node, name)
            if node is not None and follow is Follow.ALWAYS:
                node = followed(context, path, node)
                if isinstance(node, Directory) and _is_above(node, directory):
                    raise OSError(errno.ELOOP, "File system loop detected")
        except OSError as error:
            report.cannot(action, path, error)
            continue
        if node is not None:
            yield Entry(path, name, node, directory.depth + 1, directory)


def _is_above(node: Node, entry: Entry | None) -> bool:
    while entry is not None and entry.node is not node:
        entry = entry.parent
    return entry is not None


def reference_node(context: Context, name: str, *, follow: bool = True) -> Node:
    try:
        return context.fs.stat(context.path(name), follow=follow)
    except OSError as error:
        raise CommandError(f"failed to get attributes of {quoted(name)}: {error.strerror}") from None
