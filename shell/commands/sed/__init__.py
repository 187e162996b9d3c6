"""sed, as GNU sed 4.9."""

from collections.abc import Sequence

from shell.caches import parse_cache
from shell.commands.helpers.filters import remembered
from shell.commands.helpers.inplace import replacing
from shell.commands.sed.lines import Output, SideFiles
from shell.commands.sed.machine import Machine, Settings
from shell.commands.sed.parser import Flavour, parse
from shell.commands.sed.program import Program
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options, Parsed
from shell.text.patterns import PatternError
from shell.text.single_bytes import BYTE_LOCALES

_OPTIONS = Options(
    "n|quiet|silent e|expression= f|file= E|r|regexp-extended i|in-place=? l|line-length= s|separate "
    "z|null-data|zero-terminated u|unbuffered b|binary posix sandbox follow-symlinks"
)
_DEFAULT_WIDTH = 70
_UNREADABLE = 2
_CACHED_LENGTH = 2000


class _Request:
    """What a command line asks for. It depends on the arguments alone, so a loop reads them once."""

    def __init__(self, args: Sequence[str]) -> None:
        options = _OPTIONS.parse(args)
        self.operands = options.operands
        #: Each `-e` and `-f`, with its value.
        self.pieces = [pair for pair in options.ordered if pair[0] in ("e", "f")]
        if not self.pieces:
            if not self.operands:
                raise CommandError("no script given; usage: sed [OPTION]... SCRIPT [FILE]...")
            self.pieces.append(("e", self.operands.pop(0)))
        posix, null_data = "posix" in options, "z" in options
        self.flavour = Flavour("E" in options, posix, "sandbox" in options, null_data)
        self.settings = Settings(
            "n" in options, "\0" if null_data else "\n", posix, "u" in options, _read_width(options)
        )
        self.suffix = options.get("i")
        self.follow_links = "follow-symlinks" in options
        if self.suffix is not None and not self.operands:
            raise CommandError("no input files", 4)
        names = self.operands or ["-"]
        #: The files that count as one input, for line numbers and `$`.
        self.groups = [[name] for name in names] if "i" in options or "s" in options else [names]
        self._programs: dict[bool, Program] = {}

    def program(self, context: Context) -> Program:
        in_bytes = context.getenv("LC_ALL") in BYTE_LOCALES
        if (program := self._programs.get(in_bytes)) is None:
            script = "\n".join([value if key == "e" else _read_file(context, value) for key, value in self.pieces])
            flavour = self.flavour._replace(single_bytes=True) if in_bytes else self.flavour
            program = (_parse_short if len(script) < _CACHED_LENGTH else parse)(script, flavour)
            if "f" not in dict(self.pieces):
                self._programs[in_bytes] = program
        return program


_read_request = remembered(_Request)
_parse_short = parse_cache(128)(parse)


def run_sed(context: Context, args: list[str]) -> int:
    if args == ["--version"]:
        # Scripts look for "GNU" here before they choose how to write -i.
        context.stdout.write("sed (compatible with GNU sed) 4.9\n")
        return 0
    request = _read_request(args)
    program = request.program(context)
    files = SideFiles(context, request.settings.end)
    try:
        for name in program.written_files:
            files.create(name)
        return _edit(context, request, program, files)
    except PatternError as error:
        raise CommandError(str(error)) from None
    except OSError as error:
        raise CommandError(f"couldn't read or write: {error.strerror}", 4) from None
    except BaseException as error:
        for output in files.written.values():
            output.stream.abort(error)
        raise
    finally:
        files.close()


def _edit(context: Context, request: _Request, program: Program, files: SideFiles) -> int:
    settings = request.settings
    stdout = Output(context.stdout, settings.end)
    status = 0
    for group in request.groups:
        if request.suffix is None:
            machine = Machine(context, program, settings, files, group, stdout)
            machine.run()
        elif name := _editable(context, group[0], follow_links=request.follow_links):
            with replacing(context, name, request.suffix) as draft:
                machine = Machine(context, program, settings, files, [name], Output(draft, settings.end))
                machine.run()
        else:
            status = _UNREADABLE
            continue
        status = _UNREADABLE if machine.input.failed else status
        if machine.status is not None:
            return status or machine.status
        files.rewind()
    return status


def _editable(context: Context, name: str, *, follow_links: bool) -> str | None:
    """The name under which to edit a file in place, or None if it cannot be read."""
    path = context.path(name)
    try:
        with context.fs.open(path):
            pass
    except IsADirectoryError:
        return name
    except OSError as error:
        context.error(f"can't read {name}: {error.strerror}")
        return None
    return context.fs.real_path(path) if follow_links else "./-" if name == "-" else name


def _read_file(context: Context, name: str) -> str:
    try:
        return context.read_file(name).removeprefix("\ufeff").removesuffix("\n")
    except OSError as error:
        raise CommandError(f"couldn't open file {name}: {error.strerror}", 4) from None


def _read_width(options: Parsed) -> int:
    text = options.get("l")
    if text is None:
        return _DEFAULT_WIDTH
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise CommandError(f"invalid line length: {text}")
    return int(text)
