"""tar -c and tar -r."""

import tarfile
from collections.abc import Callable, Iterator
from itertools import chain
from tarfile import BLOCKSIZE, RECORDSIZE, TarInfo

from shell.commands.archives.compression import Source, compressed, format_of
from shell.commands.archives.packing import is_the_archive, was_saved
from shell.commands.archives.tar_format import members
from shell.commands.archives.tar_listing import Listing
from shell.commands.archives.tar_request import FAILURE, Operand, Request, within
from shell.commands.helpers.filters import byte_chunks, byte_range, create_or_fail, natural, whole_units, write_bytes
from shell.commands.helpers.identity import USER, USER_ID
from shell.commands.helpers.metadata import kind_of, parse_moment
from shell.commands.helpers.trees import Entry, Follow, Report, walk
from shell.costs import STRING_COST
from shell.errors import CommandError
from shell.fs import Directory, Node, Symlink
from shell.streams import to_bytes

_TYPES = {"f": tarfile.REGTYPE, "d": tarfile.DIRTYPE, "l": tarfile.SYMTYPE, "c": tarfile.CHRTYPE}


class Packer:
    def __init__(self, report: Report, request: Request, hold: Callable[[int], None]) -> None:
        self.report = report
        self.context = context = report.context
        self.request = request
        self.options = options = request.options
        self.hold = hold
        self.listing = Listing(report, request, uses_stdout=request.archive in ("-", "/dev/stdout"))
        self.user, self.group = (self._identity(options.get(key, USER)) for key in ("owner", "group"))
        self.mtime = parse_moment(context, options["mtime"], context.clock.now()) if "mtime" in options else None
        if options.get("sort", "name") not in ("name", "none"):
            raise CommandError("--sort takes name or none", FAILURE)
        #: The first name of each file that has several.
        self.first_names: dict[Node, str] = {}
        self.to_remove: list[str] = []

    def run(self) -> None:
        request, context = self.request, self.context
        if not request.operands and "T" not in self.options:
            raise CommandError("Cowardly refusing to create an empty archive", FAILURE)
        old = self._old_members() if request.action == "r" else b""
        packed = chain(Source([old]).rest(), *map(self._tree, request.operands))
        chunks = whole_units(_with_end(packed), RECORDSIZE)
        name = None if request.archive == "-" else request.archive
        with create_or_fail(context, name, FAILURE, "{}: Cannot open") as stream:
            write_bytes(stream, compressed(self.hold, chunks, request.format) if request.format else chunks)
            if self.report.status and stream.veto is not None:
                stream.veto.has_failed = True  # An archive that lacks some files does not replace a lasting one.
        if request.operands and request.operands[-1].exclusions < len(request.exclusions):
            self.report.fail("--exclude has no effect after the names; put it before them")
        for path in self.report.each(self.to_remove[::-1] if was_saved(stream) and not self.report.status else []):
            context.fs.remove(context.path(path))

    def _identity(self, text: str) -> tuple[str, int]:
        """A name and a number, from either or from `NAME:NUMBER`."""
        name, _, digits = f":{text}".partition(":") if text.isdecimal() else text.partition(":")
        number = natural(digits, "invalid owner or group", 0, FAILURE) if digits else 0 if name == "root" else USER_ID
        name = name or {0: "root", USER_ID: USER}.get(number, "")
        return "" if "numeric-owner" in self.options else name, number % 2**32

    def _old_members(self) -> bytes:
        context, name = self.context, self.request.archive
        data = to_bytes(context.read_file(name)) if name != "-" and context.fs.find(context.path(name)) else b""
        self.hold(2 * len(data))
        source = Source([data])
        if name == "-" or self.request.format or format_of(source):
            raise CommandError("Cannot update compressed archives, or standard input", FAILURE)
        for _ in members(context.budget, source) if data else ():
            pass
        return data[: source.offset]

    def _tree(self, operand: Operand) -> Iterator[bytes]:
        given = operand.name.rstrip("/") or operand.name[:1]
        top = given and within(operand.directory, given)
        for entry in walk(self.report, top, Follow.ALWAYS if "h" in self.options else Follow.NEVER, "Cannot stat"):
            name = given + entry.path[len(top) :]
            if entry.done:
                continue
            if self.request.excludes(name, operand.exclusions):
                entry.pruned = True
            elif is_the_archive(self.context, entry, self.request.archive):
                self.context.inform(f"tar: {name}: file is the archive; not dumped\n")
            else:
                entry.pruned = "no-recursion" in self.options
                yield from self._member(entry, name)

    def _member(self, entry: Entry, name: str) -> Iterator[bytes]:
        member = self._described(entry.node, self.listing.relative(name))
        try:
            stream = self.context.open(entry.path if member.isreg() else "/dev/null")
        except OSError as error:
            self.report.fail(f"{name}: Cannot open: {error.strerror}")
            return
        with stream:
            self.listing.show(member, name.rstrip("/") + "/" if member.isdir() else name)
            yield member.tobuf(tarfile.GNU_FORMAT, "utf-8", "surrogateescape")
            missing = member.size
            for chunk in byte_range(byte_chunks(self.context.budget, stream), 0, member.size):
                missing -= len(chunk)
                yield chunk
        if missing:
            raise CommandError(f"{name}: File shrank by {missing} bytes", FAILURE)
        yield bytes(-member.size % BLOCKSIZE)
        if "remove-files" in self.options and entry.name != ".":
            self.hold(STRING_COST + len(entry.path))
            self.to_remove.append(entry.path)

    def _described(self, node: Node, name: str) -> TarInfo:
        member = TarInfo(name)
        member.type, member.mode = _TYPES[kind_of(node).letter], node.mode
        member.mtime = int(node.mtime(self.context.clock) if self.mtime is None else self.mtime)
        (member.uname, member.uid), (member.gname, member.gid) = self.user, self.group
        if node in self.first_names:
            member.type, member.linkname = tarfile.LNKTYPE, self.first_names[node]
        elif isinstance(node, Symlink):
            member.linkname = node.target
        elif not isinstance(node, Directory):
            member.size = node.size()
            if self.context.fs.link_count(node) > 1:
                self.first_names[node] = name
        return member


def _with_end(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Two empty blocks end an archive, which is then filled to a whole record."""
    size = 2 * BLOCKSIZE
    for chunk in chunks:
        size += len(chunk)
        yield chunk
    yield bytes(2 * BLOCKSIZE + -size % RECORDSIZE)
