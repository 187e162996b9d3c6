"""sed, as GNU sed 4.9."""

from functools import lru_cache

from shell.commands.sed.inplace import replacing
from shell.commands.sed.lines import Output, SideFiles
from shell.commands.sed.machine import Machine, Settings
from shell.commands.sed.parser import Flavour, parse
from shell.commands.sed.program import Program
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options, Parsed
from shell.text.patterns import PatternError

_OPTIONS = Options(
    "n|quiet|silent e|expression= f|file= E|r|regexp-extended i|in-place=? l|line-length= s|separate "
    "z|null-data|zero-terminated u|unbuffered b|binary posix sandbox follow-symlinks"
)
_DEFAULT_WIDTH = 70
_UNREADABLE = 2
_parse_short = lru_cache(128)(parse)


def run_sed(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    script, posix, null_data = _read_script(context, options), "posix" in options, "z" in options
    flavour = Flavour("E" in options, posix, "sandbox" in options, null_data)
    program = (_parse_short if len(script) < 2000 else parse)(script, flavour)
    end = "\0" if null_data else "\n"
    settings = Settings("n" in options or program.quiet, end, posix, "u" in options, _read_width(options))
    files = SideFiles(context, end)
    try:
        for name in program.written_files:
            files.create(name)
        return _edit(context, options, program, settings, files)
    except PatternError as error:
        raise CommandError(str(error)) from None
    except OSError as error:
        raise CommandError(f"couldn't read or write: {error.strerror}", 4) from None
    finally:
        files.close()


def _edit(context: Context, options: Parsed, program: Program, settings: Settings, files: SideFiles) -> int:
    suffix = options.get("i")
    if suffix is not None and not options.operands:
        raise CommandError("no input files", 4)
    names = options.operands or ["-"]
    stdout = Output(context.stdout, settings.end)
    status = 0
    for group in [[name] for name in names] if suffix is not None or "s" in options else [names]:
        if suffix is None:
            machine = Machine(context, program, settings, files, group, stdout)
            machine.run()
        elif name := _editable(context, group[0], follow_links="follow-symlinks" in options):
            with replacing(context, name, suffix) as draft:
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


def _read_script(context: Context, options: Parsed) -> str:
    if "e" not in options and "f" not in options:
        if not options.operands:
            raise CommandError("no script given; usage: sed [OPTION]... SCRIPT [FILE]...")
        return options.operands.pop(0)
    pieces = [
        value if key == "e" else _read_file(context, value) for key, value in options.ordered if key in ("e", "f")
    ]
    return "\n".join(pieces)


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
