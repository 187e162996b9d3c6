"""tar -t and tar -x."""

import re
from collections.abc import Callable, Iterator
from tarfile import BLOCKSIZE, TarInfo

from shell.commands.archives.compression import Damaged, Source, expanded, format_of
from shell.commands.archives.extraction import Extraction
from shell.commands.archives.patterns import Patterns
from shell.commands.archives.tar_format import members
from shell.commands.archives.tar_listing import Listing
from shell.commands.archives.tar_request import FAILURE, Operand, Request, within
from shell.commands.helpers.filters import byte_chunks, natural, open_or_fail, write_bytes
from shell.commands.helpers.trees import Report
from shell.text.wildcards import escape, has_wildcards


class Unpacker:
    def __init__(self, report: Report, request: Request, hold: Callable[[int], None]) -> None:
        self.report = report
        self.context = report.context
        self.request = request
        self.options = options = request.options
        self.listing = Listing(report, request, uses_stdout="O" in options and request.action == "x")
        self.extraction = Extraction(report, hold)
        self.stripped = natural(options.get("strip-components", "0"), "Invalid number of elements", 0, FAILURE)
        spelled = str if "wildcards" in options else escape
        self.operands = {spelled(operand.name.rstrip("/")): operand for operand in request.operands}
        self.patterns = Patterns(report.context.budget, list(self.operands))

    def run(self) -> None:
        budget, request = self.context.budget, self.request
        with open_or_fail(self.context, request.archive, FAILURE, "{}: Cannot open") as stream:
            source = Source(byte_chunks(budget, stream))
            # A plain archive starts with a name, which may look like a format's mark.
            is_plain = source.peek(BLOCKSIZE)[257:262] == b"ustar"
            if format := request.format or (None if is_plain else format_of(source)):
                source = Source(expanded(budget, source, format))
            try:
                for member, content in members(budget, source):
                    self._treat(member, content)
                for _ in source.rest():  # A checksum comes last, and a pipe's writer must be able to finish.
                    pass
            except Damaged as error:
                self.report.fail(f"{request.archive}: {error.message}")
        self.extraction.finish()
        for name in self.report.each([self.operands[text].name for text in self.patterns.unmatched]):
            is_pattern = has_wildcards(name) and "wildcards" not in self.options
            hint = "; use --wildcards to enable pattern matching" if is_pattern else ""
            self.report.fail(f"{name}: Not found in archive{hint}")

    def _asking_for(self, name: str) -> list[Operand]:
        """The operands that match the name, or a directory above it."""
        starts = (name[: slash.start()] for slash in re.finditer("/", f"{name}/"))
        return [self.operands[text] for start in starts for text in self.patterns.matching(start)]

    def _treat(self, member: TarInfo, content: Iterator[bytes]) -> None:
        request = self.request
        asking = self._asking_for(member.name) if self.patterns else []
        if (self.patterns and not asking) or request.excludes(member.name):
            return
        if request.action == "t":
            self.listing.show(member, member.name)
        elif name := self._local(member.name):
            self.listing.show(member, member.name)
            if "P" not in self.options and ".." in member.name.split("/"):
                self.report.fail(f"{member.name}: Member name contains '..'")
            elif "O" in self.options:
                write_bytes(self.context.stdout, content)
            else:
                try:
                    self._extract(member, content, asking[0].directory if asking else request.directory, name)
                except OSError as error:
                    self.report.fail(f"{name}: Cannot extract: {error.strerror}")

    def _local(self, name: str) -> str:
        """What a member is to be called, or "" if `--strip-components` leaves nothing."""
        name = self.listing.relative(name)
        parts = re.split("/+", name.lstrip("/"), maxsplit=self.stripped) if self.stripped else [name]
        return parts[-1] if len(parts) > self.stripped else ""

    def _extract(self, member: TarInfo, content: Iterator[bytes], directory: str, name: str) -> None:
        context, options, path = self.context, self.options, within(directory, name)
        mode = member.mode & (0o7777 if "p" in options else 0o777 & ~context.fs.umask)
        mtime = context.clock.now() if "m" in options else member.mtime
        policy = options.last_of("k", "skip-old-files", "overwrite")
        if policy in ("k", "skip-old-files") and context.fs.find(context.path(path), follow=False) is not None:
            if policy == "k" and not member.isdir():
                self.report.fail(f"{name}: Cannot open: File exists")
        elif member.isdir():
            self.extraction.directory(path, mode, mtime)
        elif member.islnk():
            self.extraction.hard_link(path, within(directory, self._local(member.linkname)))
        elif member.isdev():
            self.report.fail(f"{name}: Cannot {'mkfifo' if member.isfifo() else 'mknod'}: Operation not permitted")
        elif not member.issym():
            self.extraction.file(path, content, mode, mtime)
        elif "P" not in options and (member.linkname.startswith("/") or ".." in member.linkname.split("/")):
            self.extraction.delayed_symlink(path, member.linkname, mtime)
        else:
            self.extraction.symlink(path, member.linkname, mtime)
