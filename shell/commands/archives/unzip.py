"""unzip, as Info-ZIP's: lists, tests and extracts the members of an archive."""

import errno
import re
import stat
from collections.abc import Callable

from shell.commands.archives.compression import Damaged, Source
from shell.commands.archives.extraction import Extraction
from shell.commands.archives.patterns import Patterns, spread_lists
from shell.commands.archives.zip_format import BZIP2, DEFLATED, DOS, ENCRYPTED, STORED, UNIX, Member, read_archive
from shell.commands.helpers.filters import write_bytes
from shell.commands.helpers.metadata import time_text
from shell.commands.helpers.trees import Report, joined
from shell.context import Context
from shell.errors import CommandError
from shell.fs import Directory, Symlink
from shell.options import Options
from shell.streams import os_error, to_text
from shell.text.zones import zone

_WARNING, _ERROR, _NOT_FOUND, _USAGE, _NO_MATCH, _CANNOT_WRITE, _UNSUPPORTED = 1, 2, 9, 10, 11, 50, 81
_OPTIONS = Options("l v t p c d= x= o n q j C Z 1", status=_USAGE)
_CONTROL = re.compile("[\0-\x1f]")
_LONGEST_LINK = 4096


def run_unzip(context: Context, args: list[str]) -> int:
    with context.budget.holding() as hold, Report(context) as report:
        _Unzip(report, args, hold).run()
    return report.status


class _Unzip:
    def __init__(self, report: Report, args: list[str], hold: Callable[[int], None]) -> None:
        self.report = report
        self.context = context = report.context
        self.hold = hold
        self.options = options = _OPTIONS.parse(spread_lists(args, {"-x": "-x"}))
        if ("Z" in options) != ("1" in options):
            raise CommandError("unsupported option '-Z' or '-1' on its own; use -Z1 or -l", _USAGE)
        if not options.operands:
            raise CommandError("missing the name of a zip file", _USAGE)
        given, *names = options.operands
        self.name = self._located(given)
        self.action = next((key for key in "Zpctvl" if key in options), "extract")
        self.quietness = 2 if self.action in "Zp" else len(options.all("q"))
        self.wanted = Patterns(context.budget, names, ignore_case="C" in options)
        self.excluded = Patterns(context.budget, options.all("x"), ignore_case="C" in options)
        self.zone = zone(context.getenv("TZ"))
        self.extraction = Extraction(report, hold)
        self.links: dict[str, str] = {}
        #: Whether to replace files that exist, or None to ask.
        self.replaces = False if "n" in options else True if "o" in options else None

    def run(self) -> None:
        self._tell(f"Archive:  {self.name}")
        archive = read_archive(self.context, self.name, self.hold)
        if archive.comment:
            self._tell(to_text(archive.comment).replace("\r", "").removesuffix("\n"))
        if not archive.members:
            raise CommandError(f"{self.name}: zipfile is empty", _WARNING)
        members = [member for member in archive.members if self._is_chosen(member.name)]
        if self.action == "Z":
            for name in self.report.each([member.name for member in members]):
                self.report.write(f"{_shown(name)}\n")
        elif self.action in "lv":
            self._list(members)
        else:
            self._unpack(members)
        if not members or self.action not in "Zlv":
            for text in self.wanted.unmatched:
                self._caution(f"caution: filename not matched:  {text}", _NO_MATCH)
        if self.action == "t":
            self._sum_up(len(members))
        if not members:
            self.report.status = _NO_MATCH

    def _located(self, given: str) -> str:
        context = self.context
        for name in (given, f"{given}.zip", f"{given}.ZIP"):
            node = context.descriptor_at(name) or context.fs.find(context.path(name))
            if node is not None and not isinstance(node, Directory):
                return name
        raise CommandError(f"cannot find or open {given}, {given}.zip or {given}.ZIP.", _NOT_FOUND)

    def _is_chosen(self, name: str) -> bool:
        return bool(not self.wanted or self.wanted.matching(name)) and not self.excluded.matching(name)

    def _tell(self, line: str) -> None:
        if not self.quietness:
            self.report.write(f"{line}\n")

    def _caution(self, message: str, status: int) -> None:
        """A test's findings are its output."""
        if self.action != "t":
            self.report.fail(message, status)
            return
        self.report.write(f"{message}\n")
        self.context.complain_quietly(f"unzip: {message}\n")
        self.report.status = max(self.report.status, status)

    def _list(self, members: list[Member]) -> None:
        is_long, write = self.action == "v", self.report.write
        if self.quietness < 2 and is_long:
            write(" Length   Method    Size  Cmpr    Date    Time   CRC-32   Name\n")
            write("--------  ------  ------- ---- ---------- ----- --------  ----\n")
        elif self.quietness < 2:
            write("  Length      Date    Time    Name\n---------  ---------- -----   ----\n")
        for member in members:
            self.context.budget.checkpoint()
            time, name = time_text(self.context, "%F %R", member.mtime(self.zone)), _shown(member.name)
            if is_long:
                sizes = _sizes(member.size, _method_name(member), len(member.data))
                write(f"{sizes} {time} {member.crc:08x}  {name}\n")
            else:
                write(f"{member.size:9}  {time}   {name}\n")
        size, count = sum(member.size for member in members), _files(len(members))
        if self.quietness < 2 and is_long:
            sizes = _sizes(size, "", sum(len(member.data) for member in members))
            write(f"--------          -------  ---{'':28}-------\n{sizes}{'':28}{count}\n")
        elif self.quietness < 2:
            write(f"---------{'':21}-------\n{size:9}{'':21}{count}\n")

    def _sum_up(self, count: int) -> None:
        if self.report.status:
            verdict = f"At least one error was detected in {self.name}."
        elif self.wanted or self.excluded:
            verdict = f"No errors detected in {self.name} for the {_files(count)} tested."
        else:
            verdict = f"No errors detected in compressed data of {self.name}."
        if self.quietness < 2:
            self.report.write(f"{verdict}\n")

    def _unpack(self, members: list[Member]) -> None:
        context, directory = self.context, self.options.get("d")
        if directory and members and self.action == "extract" and not context.fs.find(context.path(directory)):
            try:
                context.fs.make_directory(context.path(directory))
            except OSError as error:
                problem = f"cannot create extraction directory: {directory}: {error.strerror}"
                raise CommandError(problem, _ERROR) from None
        for member in members:
            context.budget.checkpoint()
            try:
                self._treat(member)
            except Damaged as error:
                self._caution(f"{_shown(member.name):22}  {error.message}", _ERROR)
            except OSError as error:
                is_blocked = isinstance(error, NotADirectoryError | FileExistsError)
                self.report.cannot("cannot create", member.name, error, _ERROR if is_blocked else _CANNOT_WRITE)
        if self.links:
            self._tell("finishing deferred symbolic links:")
            for name, target in self.links.items():
                self._tell(f"  {name:22} -> {target}")
        self.extraction.finish()

    def _treat(self, member: Member) -> None:
        content, name = member.content(self.context.budget), _shown(member.name)
        if member.flags & ENCRYPTED:
            self.report.fail(f"skipping {name}: encrypted members are not supported", _UNSUPPORTED)
        elif member.method not in (STORED, DEFLATED, BZIP2):
            self.report.fail(f"skipping {name}: unsupported compression method {member.method}", _UNSUPPORTED)
        elif self.action == "t":
            for _ in content:
                pass
            self._tell(f"    testing: {name:22}   OK")
        elif self.action in "pc":
            self._tell(_progress(member, name))
            self.report.flush()
            write_bytes(self.context.stdout, content)
            self._tell("")
        elif name := self._local(member):
            self._extract(member, joined(self.options["d"], name) if self.options.get("d") else name)

    def _local(self, member: Member) -> str:
        """Where a member goes within the directory, which it cannot leave. "" if nowhere."""
        name = _CONTROL.sub("", member.name)
        if member.system == DOS and "\\" in name and "/" not in name:
            name = name.replace("\\", "/")
            self.report.fail(f"warning: {member.name} appears to use backslashes as path separators", _WARNING)
        *above, last = name.split("/")
        last = {".": "_", "..": "__"}.get(last, last)
        if "j" in self.options:
            return last
        if name.startswith("/"):
            self.report.fail(f"warning: stripped absolute path spec from {name}", _WARNING)
        if ".." in above:
            warning = f'warning:  skipped "../" path component(s) in {name}'
            self._tell(warning)
            if self.quietness:
                self.context.inform(f"{warning}\n")
            else:
                self.context.complain_quietly(f"{warning}\n")
                self.report.status = max(self.report.status, _WARNING)
        return "/".join([*(part for part in above if part not in ("", ".", "..")), last])

    def _extract(self, member: Member, name: str) -> None:
        fs, content, mtime = self.context.fs, member.content(self.context.budget), member.mtime(self.zone)
        mode = member.attributes >> 16 if member.system == UNIX else 0
        permissions = (mode or (0o777 if name.endswith("/") else 0o666) & ~fs.umask) & 0o777
        old = fs.find(self.context.path(name.rstrip("/")), follow=False)
        if name.endswith("/"):
            if old is None:
                self.extraction.directory(name, permissions, mtime)
                self._tell(f"   creating: {name}")
            else:
                fs.make_directories(self.context.path(name))
            return
        if isinstance(old, Symlink) and not self.replaces:
            self._tell(f"{name} exists and is a symbolic link.")
        if old is not None and not self._may_replace(name):
            return
        if isinstance(old, Directory):
            raise os_error(errno.EISDIR)
        if stat.S_ISLNK(mode):
            self.links[name] = target = to_text(Source(content).read(_LONGEST_LINK))
            self.extraction.delayed_symlink(name, target, mtime)
            self._tell(f"    linking: {name:22}  -> {target} ")
        else:
            self.extraction.file(name, content, permissions, mtime)
            self._tell(_progress(member, name))

    def _may_replace(self, name: str) -> bool:
        if self.replaces is not None:
            return self.replaces
        self.report.flush()
        self.context.inform(f"replace {name}? [y]es, [n]o, [A]ll, [N]one: ")
        answer = self.context.stdin.read_line(self.context.budget)[:1]
        self.replaces = {"A": True, "N": False, "": False}.get(answer)
        if answer not in ("y", "Y", "n", "A", "N"):
            self.report.fail("no answer, so files that exist are kept; -o replaces them", _WARNING)
        return answer in ("y", "Y", "A")


def _shown(name: str) -> str:
    return _CONTROL.sub(lambda found: f"^{chr(ord(found[0]) + 64)}", name)


def _progress(member: Member, name: str) -> str:
    verb = {STORED: "extracting", DEFLATED: "inflating", BZIP2: "bunzipping"}[member.method]
    return f"{verb:>11}: {name:22}  "


def _method_name(member: Member) -> str:
    names = {STORED: "Stored", DEFLATED: f"Defl:{'NXFS'[member.flags >> 1 & 3]}", BZIP2: "BZip2"}
    return names.get(member.method, f"Unk:{member.method:03}")


def _sizes(size: int, method: str, packed: int) -> str:
    return f"{size:8}  {method:7}{packed:8} {round(100 * (size - packed) / size) if size else 0:3}%"


def _files(count: int) -> str:
    return f"{count} file{'' if count == 1 else 's'}"
