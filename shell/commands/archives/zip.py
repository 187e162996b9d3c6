"""zip, as Info-ZIP's: adds, updates and deletes the members of an archive."""

import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain

from shell.commands.archives.compression import Checksum, Damaged, deflated
from shell.commands.archives.packing import is_the_archive, listed_names, was_saved
from shell.commands.archives.patterns import Patterns, spread_lists
from shell.commands.archives.zip_format import (
    DEFLATED,
    STORED,
    Archive,
    Member,
    dos_time,
    read_archive,
    require_writable,
    written,
)
from shell.commands.helpers.filters import batches, byte_chunks, whole_units, write_bytes
from shell.commands.helpers.metadata import kind_of
from shell.commands.helpers.trees import Entry, Follow, Report, base_name, walk
from shell.context import Context
from shell.costs import OBJECT_COST
from shell.errors import CommandError
from shell.fs import Device, Directory, File, Symlink
from shell.options import Options
from shell.streams import CHUNK_SIZE, to_bytes
from shell.text.zones import zone

_DAMAGED, _NOTHING_TO_DO, _CANNOT_WRITE, _USAGE, _CANNOT_READ = 3, 12, 15, 16, 18
_OPTIONS = Options(
    "r|recurse-paths j|junk-paths q|quiet y|symlinks D|no-dir-entries X|no-extra m|move u|update d|delete "
    "@|names-stdin x|exclude= i|include=",
    digits="level",
    status=_USAGE,
)
_LISTS = {"-x": "-x", "--exclude": "-x", "-i": "-i", "--include": "-i"}
#: Options of the real program that would pass for two of ours.
_TWO_LETTERS = ("-dd", "-du", "-mm", "-DD")
_LEADING = re.compile(r"\A(?:\.?/|\.\Z)+")
_ALREADY_COMPRESSED = (".Z", ".zip", ".zoo", ".arc", ".lzh", ".arj")
_DOS_DIRECTORY = 0x10


def run_zip(context: Context, args: list[str]) -> int:
    with context.budget.holding() as hold, Report(context) as report:
        return _Zip(report, args, hold).run()


class _Zip:
    def __init__(self, report: Report, args: list[str], hold: Callable[[int], None]) -> None:
        self.report = report
        self.context = context = report.context
        self.hold = hold
        if refused := next((arg for arg in args if arg in _TWO_LETTERS), None):
            raise CommandError(f"unsupported option '{refused}'", _USAGE)
        self.options = options = _OPTIONS.parse(spread_lists(args, _LISTS))
        name, *self.operands = options.operands or (["-"] if "@" in options else ["-", "-"])
        self.name = name if name == "-" or "." in base_name(name) or context.descriptor_at(name) else f"{name}.zip"
        self.level = int(options.get("level", "6")[-1])
        self.zone = zone(context.getenv("TZ"))
        self.excluded, self.included = (self._patterns(options.all(key)) for key in "xi")
        self.say = context.inform if self.name == "-" else report.write

    def run(self) -> int:
        context = self.context
        if "@" in self.options:
            for name in listed_names(context, "-"):
                self.hold(OBJECT_COST + len(name))
                self.operands.append(name)
        exists = self.name != "-" and isinstance(context.fs.find(context.path(self.name)), File)
        try:
            old = read_archive(context, self.name, self.hold) if exists else Archive([])
        except Damaged:
            return self._error(f"Zip file structure invalid ({self.name})", _DAMAGED)
        members = {member.name: member for member in old.members}
        files: dict[str, Entry] = {}
        for name, entry in () if "d" in self.options else self._files():
            if _relative(files.setdefault(name, entry).path) != _relative(entry.path):
                return self._error(f"Invalid command arguments (cannot repeat names in zip file: {name})", _USAGE)
        if not (self._delete(members) if "d" in self.options else self._add(members, files)):
            if self.report.status:
                return _CANNOT_READ
            if "u" in self.options and files:
                return _NOTHING_TO_DO
            return self._error(f"Nothing to do! ({self.name})", _NOTHING_TO_DO)
        archive = Archive(list(members.values()), old.comment)
        require_writable(archive.members)
        try:
            with context.stdout if self.name == "-" else context.open(self.name, "w") as stream:
                write_bytes(stream, whole_units(written(context.budget, archive), CHUNK_SIZE))
        except OSError as error:
            return self._error(f"Could not create output file ({self.name}): {error.strerror}", _CANNOT_WRITE)
        if self.report.status:
            return _CANNOT_READ
        if "m" in self.options and was_saved(stream):
            self._remove(list(files.values()))
        return 0

    def _patterns(self, texts: list[str]) -> Patterns:
        if listed := next((text for text in texts if text.startswith("@")), None):
            raise CommandError(f"unsupported list of patterns '{listed}'; give the patterns themselves", _USAGE)
        return Patterns(self.context.budget, [_relative(text) for text in texts])

    def _tell(self, line: str) -> None:
        if "q" not in self.options:
            self.say(f"{line}\n")

    def _unmatched(self, name: str) -> None:
        """The real program says nothing under -q, and the archive is then short without a sign."""
        (self.context.inform if "q" in self.options else self.say)(f"\tzip warning: name not matched: {name}\n")

    def _error(self, message: str, status: int) -> int:
        self.say(f"\nzip error: {message}\n")
        self.context.complain_quietly(f"zip error: {message}\n")
        return status

    def _is_wanted(self, name: str) -> bool:
        return not self.excluded.matching(name) and bool(not self.included or self.included.matching(name))

    def _files(self) -> Iterator[tuple[str, Entry]]:
        """What the operands lead to, each with its name in the archive."""
        context, options = self.context, self.options
        for operand in self.report.each(self.operands):
            if operand == "-" or context.descriptor_at(operand):
                yield _relative(operand), Entry(operand, operand, File(mode=0o600))
                continue
            if context.fs.find(context.path(operand), follow=False) is None:
                self._unmatched(operand)
                continue
            for entry in walk(self.report, operand, Follow.NEVER if "y" in options else Follow.ALWAYS, "cannot read"):
                entry.pruned = "r" not in options
                name, is_directory = _relative(entry.path), isinstance(entry.node, Directory)
                if is_directory and (entry.done or not name or "j" in options or "D" in options):
                    continue
                name = name.rstrip("/") + "/" if is_directory else name
                if isinstance(entry.node, Device) or (isinstance(entry.node, Symlink) and "y" not in options):
                    self._unmatched(entry.path)
                elif self._is_wanted(name) and not is_the_archive(context, entry, self.name):
                    self.hold(2 * OBJECT_COST + 2 * len(name))
                    yield entry.name if "j" in options else name, entry

    def _delete(self, members: dict[str, Member]) -> bool:
        patterns = self._patterns(self.operands)
        names = [name for name in members if patterns.matching(name) and self._is_wanted(name)]
        for text in patterns.unmatched:
            self._unmatched(text)
        for name in names:
            del members[name]
            self._tell(f"deleting: {name}")
        return bool(names)

    def _add(self, members: dict[str, Member], files: dict[str, Entry]) -> bool:
        has_changed = False
        for name in self.report.each([name for name in members | files if name in files]):
            old, mtime = members.get(name), int(files[name].node.mtime(self.context.clock))
            if old and "u" in self.options and mtime <= old.mtime(self.zone):
                continue
            try:
                members[name] = member = self._member(name, files[name], mtime)
            except OSError as error:
                self.report.cannot("could not open for reading:", name, error)
                continue
            has_changed = True
            saved = (1 + 200 * (member.size - len(member.data)) // member.size) // 2 if member.size else 0
            method = "deflated" if member.method == DEFLATED else "stored"
            self._tell(f"{'updating' if old else '  adding'}: {name} ({method} {saved}%)")
        return has_changed

    def _member(self, name: str, entry: Entry, mtime: int) -> Member:
        node, budget, checksum = entry.node, self.context.budget, Checksum()
        chunks = [to_bytes(node.target)] if isinstance(node, Symlink) else []
        packed, method = bytearray(), STORED
        with budget.holding() as hold:
            if isinstance(node, File):
                with self.context.open_input(entry.path) as stream:
                    for chunk in byte_chunks(budget, stream):
                        hold(2 * len(chunk))
                        chunks.append(chunk)
            size = sum(map(len, checksum.over(chunks)))
            if size and self.level and (self.level == 9 or not name.endswith(_ALREADY_COMPRESSED)):
                for chunk in deflated(chain.from_iterable(batches(budget, chunks, 1)), self.level):
                    packed += chunk
                method = DEFLATED if len(packed) < size else STORED
            data = memoryview(packed if method == DEFLATED else b"".join(chunks))
        self.hold(len(data))
        mode = kind_of(node).bits | node.mode
        attributes = mode << 16 | (_DOS_DIRECTORY if stat.S_ISDIR(mode) else 0)
        unix_time = mtime if "X" not in self.options and 0 <= mtime < 2**31 else None
        return Member(name, attributes, dos_time(mtime, self.zone), unix_time, method, checksum.crc, size, data)

    def _remove(self, entries: list[Entry]) -> None:
        for path in self.report.each([entry.path for entry in reversed(entries) if entry.path != "-"]):
            with suppress(OSError):  # A directory stays if something in it was left out.
                self.context.fs.remove(self.context.path(path))


def _relative(path: str) -> str:
    return _LEADING.sub("", path)
