"""gzip, gunzip and zcat."""

import errno
from collections.abc import Iterator

from shell.commands.archives.compression import (
    Checksum,
    Damaged,
    GzipHeader,
    Source,
    TrailingGarbage,
    expanded,
    format_of,
    gzipped,
)
from shell.commands.archives.extraction import write_file
from shell.commands.helpers.filters import byte_chunks, natural, write_bytes
from shell.commands.helpers.trees import Follow, Report, base_name, walk
from shell.context import Context
from shell.errors import CommandError
from shell.fs import Directory, File, Node, Symlink
from shell.options import Options
from shell.streams import os_error, to_bytes, to_text

_OPTIONS = Options(
    "c|stdout|to-stdout d|decompress|uncompress f|force k|keep l|list n|no-name N|name q|quiet r|recursive "
    "S|suffix= t|test v|verbose fast best",
    digits="level",
)
#: What each ending of a compressed file's name becomes.
_SUFFIXES = {".gz": "", ".z": "", "-gz": "", "-z": "", "_z": "", ".tgz": ".tar", ".taz": ".tar"}
_WARNING = 2
_TRAILER_SIZE = 8


def run_gzip(context: Context, args: list[str]) -> int:
    with Report(context) as report:
        return _Gzip(report, args).run()


def run_gunzip(context: Context, args: list[str]) -> int:
    return run_gzip(context, ["-d", *args])


def run_zcat(context: Context, args: list[str]) -> int:
    return run_gzip(context, ["-dc", *args])


class _Gzip:
    def __init__(self, report: Report, args: list[str]) -> None:
        self.report = report
        self.context = report.context
        self.options = options = _OPTIONS.parse(args)
        self.only_reads = "t" in options or "l" in options
        self.expands = self.only_reads or "d" in options
        self.in_place = not self.only_reads and "c" not in options
        self.keeps_name = (options.last_of("n", "N") or ("n" if self.expands else "N")) == "N"
        speed = options.last_of("level", "fast", "best")
        self.level = {None: 6, "fast": 1, "best": 9}.get(speed) or natural(options["level"][-1], "invalid level", 1)
        self.suffix = options.get("S", ".gz")
        if not self.suffix:
            raise CommandError("invalid suffix ''")
        self.has_warned = False
        #: For `--list`: each file's compressed size, its full size, and its header's and trailer's.
        self.listed: list[tuple[int, int, int]] = []

    def run(self) -> int:
        for operand in self.report.each(self.options.operands or ["-"]):
            for name in self._files(operand):
                try:
                    self._treat(name)
                except OSError as error:
                    self.report.fail(f"{name}: {error.strerror}")
                except Damaged as error:
                    self.report.fail(f"{'stdin' if name == '-' else name}: {error.message}")
        if len(self.listed) > 1 and "q" not in self.options:
            packed, full, _ = map(sum, zip(*self.listed, strict=True))
            self._list(packed, full, self.listed[-1][2], "(totals)")
        return self.report.status or (_WARNING if self.has_warned else 0)

    def _files(self, operand: str) -> Iterator[str]:
        node = self._find(operand)
        if "r" in self.options and isinstance(node, Directory):
            for entry in walk(self.report, operand, Follow.OPERANDS, "cannot read"):
                if not isinstance(entry.node, Directory) and self.expands == bool(self._plain_name(entry.path)):
                    yield entry.path
        elif node is None and self.expands and operand != "-" and self._find(operand + self.suffix):
            yield operand + self.suffix
        else:
            yield operand

    def _find(self, name: str) -> Node | None:
        return None if name == "-" else self.context.fs.find(self.context.path(name), follow=False)

    def _plain_name(self, name: str) -> str | None:
        for suffix, replacement in {self.suffix.lower(): "", **_SUFFIXES}.items():
            if base_name(name)[1:].lower().endswith(suffix):
                return name[: -len(suffix)] + replacement
        return None

    def _warn(self, message: str) -> None:
        self.has_warned = True
        if "q" not in self.options:
            self.context.error(message)

    def _treat(self, name: str) -> None:
        context = self.context
        is_stream = name == "-" or context.descriptor_at(name) is not None
        node = None if is_stream else context.fs.stat(context.path(name))
        if isinstance(node, Directory):
            self._warn(f"{name} is a directory -- ignored")
            return
        if node is not None and self.in_place and not self._may_replace(name, node):
            return
        with context.open_input(name) as stream:
            source, result = Source(byte_chunks(context.budget, stream)), Checksum()
            header = GzipHeader.of(source) if self.expands else self._header(name, node)
            chunks = result.over(self._converted(name, source, header))
            target = self._target(name, header)
            if self.only_reads:
                for _ in chunks:
                    pass
            elif node is None or not self.in_place:
                write_bytes(context.stdout, chunks)
            elif not self._write(name, target, node, header, Source(chunks)):
                return
        outcome = "stdout" if node is None or not self.in_place else target
        replaces = node is not None and self.in_place and "k" not in self.options
        if replaces:
            context.fs.remove(context.path(name))
        packed, full = (source.offset, result.size) if self.expands else (result.size, source.offset)
        sizes = packed, full, len(header.packed()) + _TRAILER_SIZE
        if "l" in self.options:
            if not self.listed and "q" not in self.options:
                self.report.write(f"{'compressed':>19} {'uncompressed':>19}  ratio uncompressed_name\n")
            self.listed.append(sizes)
            self._list(*sizes, "stdout" if name == "-" else target)
        elif "v" in self.options:
            told = f"{_ratio(*sizes)} -- {'replaced with' if replaces else 'created'} {outcome}"
            context.inform(f"{name}:\t{' OK' if self.only_reads else told}\n")

    def _may_replace(self, name: str, node: Node) -> bool:
        is_forced = "f" in self.options
        if not is_forced and isinstance(self._find(name), Symlink):
            raise os_error(errno.ELOOP)
        if not isinstance(node, File):
            self._warn(f"{name} is not a directory or a regular file - ignored")
        elif not is_forced and self.context.fs.link_count(node) > 1:
            self._warn(f"{name} has other links -- file ignored")
        elif self.expands and not self._plain_name(name):
            if "q" not in self.options:
                self._warn(f"{name}: unknown suffix -- ignored")
        elif not self.expands and not is_forced and self._plain_name(name):
            self.context.inform(f"gzip: {name} already has a compressed file's suffix -- unchanged\n")
        else:
            return True
        return False

    def _header(self, name: str, node: Node | None) -> GzipHeader:
        if not isinstance(node, File) or not self.keeps_name:
            return GzipHeader()
        mtime = int(node.mtime(self.context.clock))
        return GzipHeader(to_bytes(base_name(name)), mtime if 0 < mtime < 2**32 else 0)

    def _converted(self, name: str, source: Source, header: GzipHeader) -> Iterator[bytes]:
        is_piped = not self.only_reads and (name == "-" or not self.in_place)
        if not self.expands:
            yield from gzipped(source.rest(), header, self.level)
        elif "f" in self.options and is_piped and format_of(source) != "gzip":
            yield from source.rest()
        else:
            try:
                yield from expanded(self.context.budget, source, "gzip")
            except TrailingGarbage as error:
                self._warn(f"{name}: {error.message}")

    def _target(self, name: str, header: GzipHeader) -> str:
        if not self.expands:
            return name + self.suffix
        if self.keeps_name and header.name:
            return name.removesuffix(base_name(name)) + base_name(to_text(header.name))
        return self._plain_name(name) or name

    def _write(self, name: str, target: str, original: Node, header: GzipHeader, content: Source) -> bool:
        context = self.context
        content.peek(1)  # Input of another format must fail before any file is touched.
        if (old := self._find(target)) is not None and ("f" not in self.options or target == name):
            self.context.error(f"{target} already exists; not overwritten")
            self.has_warned = True
            return False
        mtime = (self.expands and self.keeps_name and header.mtime) or original.mtime(context.clock)
        try:
            write_file(context, target, content.rest(), original.mode, mtime)
        except Damaged:
            if (partial := self._find(target)) is not None and (old is None or partial.device is None):
                context.fs.remove(context.path(target))
            raise
        return True

    def _list(self, packed: int, full: int, overhead: int, name: str) -> None:
        self.report.write(f"{packed:19} {full:19} {_ratio(packed, full, overhead)} {name}\n")


def _ratio(packed: int, full: int, overhead: int) -> str:
    return f"{100 * (full - packed + overhead) / full if full else 0:5.1f}%"
