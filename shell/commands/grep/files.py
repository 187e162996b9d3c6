"""Which files grep reads: its operands, and with -r what is below them."""

from collections.abc import Iterator

from shell.context import Context
from shell.errors import CommandError
from shell.fs import Device, Directory, Node, Symlink
from shell.options import Parsed


class Files:
    """Yields names. A directory that is not entered is yielded too, so that reading it fails."""

    def __init__(self, context: Context, options: Parsed) -> None:
        self.context = context
        self.follow_links = "R" in options
        self.directories = options.get("d") if options.last_of("d", "r", "R") in ("d", None) else "recurse"
        if self.directories not in (None, "read", "skip", "recurse"):
            raise CommandError(f"invalid argument '{self.directories}' for '--directories'", 2)
        self.skip_devices = options.get("D") == "skip"
        self.quiet = "s" in options
        self.failed = False
        self.excluded_directories = [glob.rstrip("/") or glob for glob in options.all("exclude-dir")]
        #: Globs, each with whether it includes. The last that matches decides.
        self.filters: list[tuple[str, bool]] = []
        for key, value in options.ordered:
            if key in ("include", "exclude"):
                self.filters.append((value, key == "include"))
            elif key == "exclude-from":
                self.filters += [(glob, False) for glob in read_lines(context, value)]

    def fail(self, name: str, reason: str | None) -> None:
        self.failed = True
        if not self.quiet:
            self.context.error(f"{name}: {reason}")

    def is_directory(self, name: str) -> bool:
        return name != "-" and isinstance(self.context.fs.find(self.context.path(name)), Directory)

    def names(self, operands: list[str]) -> Iterator[str]:
        if not operands and self.directories == "recurse":
            yield from self._walk("")
            return
        for name in operands or ("-",):
            node = None if name == "-" else self.context.fs.find(self.context.path(name))
            if node is None:
                yield name
            elif not self._wanted(node, _suffixes(name)) or (self.skip_devices and isinstance(node, Device)):
                continue
            elif not isinstance(node, Directory) or self.directories in (None, "read"):
                yield name
            elif self.directories == "recurse":
                yield from self._walk(name)

    def _walk(self, top: str) -> Iterator[str]:
        fs, path = self.context.fs, self.context.path
        pending: list[tuple[str, tuple[str, ...]]] = [(top, ())]
        while pending:
            self.context.budget.checkpoint()
            name, ancestors = pending.pop()
            location = path(name or ".")
            try:
                node = fs.stat(location, follow=self.follow_links or not ancestors)
                if ancestors and (isinstance(node, Symlink | Device) or not self._wanted(node, _suffixes(name)[-1:])):
                    continue
                if isinstance(node, Directory):
                    real = fs.real_path(location)
                    if real in ancestors:
                        self.context.error(f"{name}: warning: recursive directory loop")
                        continue
                    prefix, ancestors = name and name.rstrip("/") + "/", (*ancestors, real)
                    pending += [(prefix + entry, ancestors) for entry in reversed(fs.names(location))]
                    continue
            except OSError as error:
                self.fail(name or ".", error.strerror)
                continue
            yield "./-" if name == "-" else name

    def _wanted(self, node: Node, names: list[str]) -> bool:
        if isinstance(node, Directory):
            return not any(self._matches(glob, names) for glob in self.excluded_directories)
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
    context.budget.charge(len(text) + 300 * text.count("\n"))
    return text.removesuffix("\n").split("\n") if text else []


def _suffixes(name: str) -> list[str]:
    """`a/b` and `b`: a glob may match an operand from after any slash."""
    parts = name.rstrip("/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
