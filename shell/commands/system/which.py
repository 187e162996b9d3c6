"""which: finds a command on `PATH`."""

from shell.commands.helpers.filters import charge_pieces
from shell.context import Context
from shell.fs.nodes import File
from shell.options import Options

_OPTIONS = Options("a s", permute=False, status=2)


def run_which(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    status = 0 if options.operands else 1
    for name in options.operands:
        context.budget.checkpoint()
        first = context.which(name)
        if first is None:
            status = 1
        elif "s" not in options:
            others = _executables_on_path(context, name) if "a" in options and "/" not in name else []
            context.stdout.write("\n".join(dict.fromkeys([first, *others])) + "\n")
    return status


def _executables_on_path(context: Context, name: str) -> list[str]:
    found, directories = [], context.getenv("PATH") or ""
    charge_pieces(context.budget, directories, ":")
    for directory in directories.split(":"):
        context.budget.checkpoint()
        path = f"{directory or '.'}/{name}"
        node = context.fs.find(context.path(path))
        if isinstance(node, File) and node.mode & 0o100:
            found.append(path)
    return found
