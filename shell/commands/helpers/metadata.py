"""How ls, stat, du and find show a file's kind, permissions, size and time, and how chmod's modes are read."""

import re
import stat
from collections.abc import Callable
from typing import NamedTuple

from shell.commands.helpers.filters import size
from shell.context import Context
from shell.errors import CommandError
from shell.fs import Device, Directory, File, Node, Symlink
from shell.options import Parsed

BLOCK_SIZE = 4096
#: The device number of every file.
DEVICE = 1

_SIX_MONTHS = 31556952 / 2
_OCTAL = re.compile(r"0*[0-7]{1,4}")
_CLAUSE = re.compile(r"([ugoa]*)((?>[-+=](?:[ugo]|[0-7]{1,5}|[rwxXst]*+))++)")
_CHANGE = re.compile(r"([-+=])([^-+=]*)")
_WHO = {"u": 0o4700, "g": 0o2070, "o": 0o1007, "a": 0o7777}
_PERMISSIONS = {"r": 0o444, "w": 0o222, "x": 0o111, "s": 0o6000, "t": 0o1000}
_SHIFTS = {"u": 6, "g": 3, "o": 0}
_SET_ID = 0o6000


class Kind(NamedTuple):
    #: As `find -type` names it.
    letter: str
    description: str
    bits: int


_FILE = Kind("f", "regular file", stat.S_IFREG)
_KINDS = (
    (File, _FILE),
    (Directory, Kind("d", "directory", stat.S_IFDIR)),
    (Symlink, Kind("l", "symbolic link", stat.S_IFLNK)),
    (Device, Kind("c", "character special file", stat.S_IFCHR)),
)


def kind_of(node: Node) -> Kind:
    for node_type, kind in _KINDS:
        if isinstance(node, node_type):
            return kind
    return _FILE


def mode_text(node: Node) -> str:
    """Such as `drwxr-xr-x`."""
    return stat.filemode(kind_of(node).bits | node.mode)


def units(amount: int, unit: int) -> int:
    """How many of `unit` it takes to hold `amount`."""
    return -(-amount // unit)


def disk_usage(node: Node) -> int:
    """The bytes that the file would take up on an ordinary disk."""
    return 0 if isinstance(node, Symlink) else units(node.size(), BLOCK_SIZE) * BLOCK_SIZE


def human_size(amount: int, base: int = 1024) -> str:
    """Rounded up, to two digits or to a whole number: `1.1K`, `15M`."""
    if amount < base:
        return str(amount)
    unit = 1
    for suffix in "KMGTPE" if base == 1024 else "kMGTPE":
        unit *= base
        if amount <= unit * (base - 1):
            tenths = -(-10 * amount // unit)
            return f"{tenths // 10}.{tenths % 10}{suffix}" if tenths < 100 else f"{-(-amount // unit)}{suffix}"
    return f"{units(amount, unit)}E"


def size_format(options: Parsed, fixed_units: dict[str, int], default: int, status: int = 1) -> Callable[[int], str]:
    """How to show a size, by the last of `-h`, `--si`, `--block-size` and the options that fix a unit."""
    choice = options.last_of("h", "si", "block-size", *fixed_units)
    if choice in ("h", "si"):
        return lambda amount: human_size(amount, 1024 if choice == "h" else 1000)
    unit, suffix = fixed_units.get(choice or "", default), ""
    if choice == "block-size":
        text = options.get(choice) or ""
        unit = size(text, "invalid --block-size argument", 1, status)
        if text.isalpha():
            suffix = "kB" if text.upper() == "KB" else text[0].upper() + text[1:]
    return lambda amount: f"{units(amount, unit)}{suffix}"


def time_text(context: Context, format: str, moment: float) -> str:
    from shell.text.times import strftime
    from shell.text.zones import zone

    # A float holds a present-day time to the microsecond, and no further.
    seconds, microseconds = divmod(round(moment * 1e6), 10**6)
    return strftime(context.budget, format, seconds, zone(context.getenv("TZ")), microseconds * 1000)


def is_recent(moment: float, now: float) -> bool:
    """Whether a listing shows the time of day, rather than the year."""
    return now - _SIX_MONTHS < moment <= now


def parse_moment(context: Context, text: str, now: float) -> float:
    """A date as `date -d` reads it."""
    from shell.text.dates import parse_date
    from shell.text.zones import zone

    try:
        seconds, nanoseconds = parse_date(text, now, zone(context.getenv("TZ")))
    except ValueError:
        raise CommandError(f"invalid date format ‘{text}’") from None
    return seconds + nanoseconds / 1e9


class _Change(NamedTuple):
    #: The bits that it may touch; 0 if the umask decides.
    who: int
    operator: str
    #: Letters, or octal digits.
    permissions: str


class Mode:
    """An octal or symbolic mode, such as `644` or `u+x,go-w`."""

    def __init__(self, text: str) -> None:
        self._changes: list[_Change] = []
        #: A directory keeps its set-id bits under `755`, though not under `00755` or `=755`.
        self._is_short_number = text.isdecimal() and len(text) < 5
        for clause in [f"={text.lstrip('0') or 0}"] if _OCTAL.fullmatch(text) else text.split(",", BLOCK_SIZE):
            found = _CLAUSE.fullmatch(clause)
            if not found or len(text) > BLOCK_SIZE:
                raise CommandError(f"invalid mode: ‘{text}’")
            for operator, permissions in _CHANGE.findall(found[2]):
                if permissions.isdecimal() and (found[1] or not _OCTAL.fullmatch(permissions)):
                    raise CommandError(f"invalid mode: ‘{text}’")
                who = _WHO["a"] if permissions.isdecimal() else _union(_WHO, found[1])
                self._changes.append(_Change(who, operator, permissions))

    def applied(self, mode: int, *, is_directory: bool, umask: int) -> int:
        for who, operator, permissions in self._changes:
            if permissions.isdecimal():
                bits = int(permissions, 8)
            elif permissions in _SHIFTS:
                bits = (mode >> _SHIFTS[permissions] & 7) * 0o111
            else:
                bits = _union(_PERMISSIONS, permissions)
                bits |= 0o111 if "X" in permissions and (is_directory or mode & 0o111) else 0
            bits &= who or ~umask
            if operator == "=":
                keeps_ids = is_directory and (self._is_short_number or not permissions.isdecimal())
                mode &= ~(who or _WHO["a"]) | (_SET_ID if keeps_ids else 0)
            mode = mode & ~bits if operator == "-" else mode | bits
        return mode


def _union(bits: dict[str, int], letters: str) -> int:
    total = 0
    for letter in letters:
        total |= bits.get(letter, 0)
    return total
