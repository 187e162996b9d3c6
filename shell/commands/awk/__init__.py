"""awk, as gawk 5.2 behaves, with 5.3's `--csv`. This is the command line; `engine` compiles and runs programs."""

from shell.commands.awk.engine import load
from shell.commands.awk.inputs import ASSIGNMENT
from shell.commands.awk.values import fatal
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options

_OPTIONS = Options(
    "F|field-separator= v|assign= f|file= e|source= i|include= k|csv r|re-interval V|version", permute=False
)
_USAGE = "usage: awk [-F separator | --csv] [-v name=value] ['program' | -f file] [file | name=value]..."


def run_awk(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    if "V" in options:
        context.stdout.write("awk, compatible with GNU Awk 5.2.1\n")
        return 0
    sources, assignments, operands = [], [], options.operands
    for option, value in options.ordered:
        if option == "F":
            assignments.append(("FS", value))
        elif option == "v":
            assignments.append(_assignment(value))
        elif option == "i" and value.removesuffix(".awk") != "inplace":
            raise CommandError(f"-i {value}: the only library is inplace", 2)
        elif option in ("e", "f"):
            sources.append(value if option == "e" else _read_program(context, value))
    if not sources:
        if not operands:
            raise CommandError(_USAGE)
        sources, operands = operands[:1], operands[1:]
    if "i" in options and any("inplace::" in text or "INPLACE_" in text for text in args):
        raise CommandError("-i inplace: its variables, such as inplace::suffix, are not supported", 2)
    program = load("\n".join(sources), context.scheduler, " ".join(args))
    return program.run(context, assignments, operands, in_place="i" in options, is_csv="k" in options)


def _assignment(text: str) -> tuple[str, str]:
    if parsed := ASSIGNMENT.fullmatch(text):
        return parsed[1], parsed[2]
    if "=" not in text:
        raise CommandError(f"`{text}' argument to `-v' not in `var=value' form")
    raise fatal(f"`{text.partition('=')[0]}' is not a legal variable name")


def _read_program(context: Context, name: str) -> str:
    try:
        return context.read_file(name).removeprefix("\ufeff")
    except OSError as error:
        raise fatal(f"cannot open source file `{name}' for reading: {error.strerror}") from None


run_gawk = run_mawk = run_awk
