"""Which files grep reads: its operands, and with -r what is below them."""

from collections.abc import Iterator

from shell.commands.grep.request import Request
from shell.commands.helpers.trees import child
from shell.context import Context
from shell.costs import OBJECT_COST, text_size
from shell.errors import CommandError
from shell.fs import Device, Directory, Node, Symlink


class Files:
    """Yields names. A directory that is not entered is yielded too, so that reading it fails."""

    def __init__(self, context: Context, request: Request) -> None:
        self.context = context
        self.request = request
        self.failed = False
        #: Globs, each with whether it includes. The last that matches decides.
        self.filters: list[tuple[str, bool]] = []
        for key, value in request.filters:
            globs = read_lines(context, value) if key == "exclude-from" else [value]
            self.filters += [(glob, key == "include") for glob in globs]

    def fail(self, name: str, reason: str | None) -> None:
        self.failed = True
        if not self.request.silent:
            self.context.error(f"{name}: {reason}")

    def is_directory(self, name: str) -> bool:
        return name != "-" and isinstance(self.context.fs.find(self.context.path(name)), Directory)

    def names(self) -> Iterator[str]:
        operands = self.request.operands
        if not operands and self.request.directories == "recurse":
            yield from self._walk("")
            return
        for name in operands or ("-",):
            node = None if name == "-" else self.context.fs.find(self.context.path(name))
            if node is None:
                yield name
            elif not self._wanted(node, name, is_operand=True) or (
                self.request.skip_devices and isinstance(node, Device)
            ):
                continue
            elif not isinstance(node, Directory) or self.request.directories in (None, "read"):
                yield name
            elif self.request.directories == "recurse":
                yield from self._walk(name)

    def _walk(self, top: str) -> Iterator[str]:
        fs, path = self.context.fs, self.context.path
        # Each name, with the directory that holds it and the real paths of all those above.
        pending: list[tuple[str, Directory | None, tuple[str, ...]]] = [(top, None, ())]
        while pending:
            self.context.budget.checkpoint()
            name, parent, ancestors = pending.pop()
            try:
                node = child(parent, name.rpartition("/")[2]) if parent else None
                if node is None or (self.request.follow_links and isinstance(node, Symlink)):
                    node = fs.stat(path(name or "."), follow=self.request.follow_links or not ancestors)
                if ancestors and (isinstance(node, (Symlink, Device)) or not self._wanted(node, name)):
                    continue
                if isinstance(node, Directory):
                    real = fs.real_path(location := path(name or "."))
                    if real in ancestors:
                        self.context.error(f"{name}: warning: recursive directory loop")
                        continue
                    prefix, ancestors = name and name.rstrip("/") + "/", (*ancestors, real)
                    pending += [(prefix + entry, node, ancestors) for entry in reversed(fs.names(location))]
                    continue
            except OSError as error:
                self.fail(name or ".", error.strerror)
                continue
            yield "./-" if name == "-" else name

    def _wanted(self, node: Node, name: str, *, is_operand: bool = False) -> bool:
        if not (self.filters or self.request.excluded_directories):
            return True
        names = _suffixes(name)[0 if is_operand else -1 :]
        if isinstance(node, Directory):
            return not any(self._matches(glob, names) for glob in self.request.excluded_directories)
        for glob, include in reversed(self.filters):
            if self._matches(glob, names):
                return include
        return not (self.filters and self.filters[0][1])

    def _matches(self, glob: str, names: list[str]) -> bool:
        from shell.text.wildcards import wildcard

        return any(wildcard(glob, extended=False).matches(self.context.budget, name) for name in names)


def read_lines(context: Context, name: str) -> list[str]:
    try:
        text = context.read_file(name)
    except OSError as error:
        raise CommandError(f"{name}: {error.strerror}", 2) from None
    return split_lines(context, text.removesuffix("\n")) if text else []


def split_lines(context: Context, text: str) -> list[str]:
    context.budget.charge(text_size(text) + OBJECT_COST * text.count("\n"))
    return text.split("\n")


def _suffixes(name: str) -> list[str]:
    """`a/b` and `b`: a glob may match an operand from after any slash."""
    parts = name.rstrip("/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
