"""tar's command line, where the place of `-C` and `--exclude` among the names matters."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from shell.budget import Budget
from shell.commands.archives.packing import listed_names
from shell.commands.helpers.trees import joined
from shell.context import Context
from shell.costs import OBJECT_COST
from shell.errors import CommandError
from shell.fs import Directory
from shell.options import Options, Parsed
from shell.text.wildcards import Wildcard, wildcard

FAILURE = 2

_OPTIONS = Options(
    "c|create r|append t|list x|extract|get f|file= C|directory= v|verbose z|gzip|gunzip j|bzip2 J|xz a|auto-compress "
    "O|to-stdout k|keep-old-files skip-old-files overwrite m|touch p|preserve-permissions|same-permissions "
    "no-same-permissions o|no-same-owner h|dereference P|absolute-names strip-components= exclude= X|exclude-from= "
    "exclude-vcs T|files-from= null wildcards no-recursion remove-files sort= mtime= owner= group= numeric-owner",
    permute=False,
    status=FAILURE,
)
_LETTERS_WITH_VALUES = "fCXT"
_FORMATS = {"z": "gzip", "j": "bzip2", "J": "xz"}
_SUFFIXES = {"gz": "gzip", "tgz": "gzip", "bz2": "bzip2", "tbz": "bzip2", "tbz2": "bzip2", "xz": "xz", "txz": "xz"}
_VERSION_CONTROL = (
    "CVS .cvsignore RCS SCCS .svn .git .gitignore .gitattributes .gitmodules .bzr .bzrignore .bzrtags .hg .hgignore "
    ".hgtags _darcs"
)


class Operand(NamedTuple):
    name: str
    #: Where the `-C` options before it lead.
    directory: str
    #: How many of the exclusions come before it.
    exclusions: int


def within(directory: str, name: str) -> str:
    return joined(directory, name) if directory and not name.startswith("/") else name


class Request:
    def __init__(self, context: Context, args: list[str], hold: Callable[[int], None]) -> None:
        self._context = context
        self._hold = hold
        self.options = options = Parsed([], [])
        self.operands: list[Operand] = []
        self.exclusions: list[Wildcard] = []
        self.directory = ""
        for key, value in _in_order(context.budget, _with_dashes(args)):
            context.budget.checkpoint()
            self._take(key, value)
        actions = [key for key in "crtx" if key in options]
        if len(actions) != 1:
            raise CommandError("You must specify exactly one of the options -c, -r, -t and -x", FAILURE)
        self.action = actions[0]
        self.archive = options.get("f", "-")
        self.verbosity = len(options.all("v")) + (self.action == "t")
        formats = [format for key, format in _FORMATS.items() if key in options]
        if len(formats) > 1:
            raise CommandError("Conflicting compression options", FAILURE)
        self.format = formats[0] if formats else None
        if "a" in options and self.action == "c":
            self.format = _SUFFIXES.get(self.archive.rpartition(".")[2], self.format)

    def excludes(self, name: str, count: int | None = None) -> bool:
        """Whether one of the first `count` exclusions matches a run of the name's parts."""
        budget, framed = self._context.budget, f"/{name}/"
        budget.checkpoint()
        return any(pattern.matches(budget, framed) for pattern in self.exclusions[:count])

    def _take(self, key: str, value: str) -> None:
        self._hold(OBJECT_COST + len(value))
        if not key:
            self.operands.append(Operand(value, self.directory, len(self.exclusions)))
            return
        self.options[key] = value
        self.options.ordered.append((key, value))
        if key == "C":
            self.directory = within(self.directory, value)
            if not isinstance(self._context.fs.find(self._context.path(self.directory)), Directory):
                raise CommandError(f"{value}: Cannot open: No such file or directory", FAILURE)
        elif key == "exclude":
            self.exclusions.append(wildcard(f"*/{value}/*", extended=False))
        elif key == "exclude-vcs":
            for name in _VERSION_CONTROL.split():
                self._take("exclude", name)
        elif key in ("T", "X"):
            end = "\0" if key == "T" and "null" in self.options else "\n"
            for name in listed_names(self._context, value, end):
                self._take("" if key == "T" else "exclude", name)


def _with_dashes(args: list[str]) -> list[str]:
    """`czf NAME` as `-c -z -f NAME`."""
    if not args or args[0].startswith("-"):
        return args
    rest, spelled = iter(args[1:]), []
    for letter in args[0][:100]:
        spelled.append(f"-{letter}")
        if letter in _LETTERS_WITH_VALUES and (value := next(rest, None)) is not None:
            spelled.append(value)
    return [*spelled, *rest]


def _in_order(budget: Budget, args: list[str]) -> Iterator[tuple[str, str]]:
    """Options and operands as they come. An operand's key is empty."""
    while args:
        budget.checkpoint()
        parsed = _OPTIONS.parse(args)
        yield from parsed.ordered
        rest = parsed.operands
        count = len(rest)
        if "--" not in args[: len(args) - count]:
            count = next((index for index, arg in enumerate(rest) if index and arg.startswith("-")), count)
        yield from (("", name) for name in rest[:count])
        args = rest[count:]
