"""chmod: changes permissions."""

import re
import stat

from shell.commands.helpers.metadata import Mode
from shell.commands.helpers.trees import Entry, Follow, Report, quoted, reference_node, required_operands, walk
from shell.context import Context
from shell.errors import CommandError
from shell.fs import Directory, Symlink
from shell.options import Options

_OPTIONS = Options("R|recursive v|verbose c|changes f|silent|quiet reference= preserve-root no-preserve-root")
_MODE_LIKE_AN_OPTION = re.compile(r"-[rwxXstugoa0-7,+=]")


def run_chmod(context: Context, args: list[str]) -> int:
    options_end = args.index("--") if "--" in args else len(args)
    dashed = [arg for arg in args[:options_end] if _MODE_LIKE_AN_OPTION.match(arg)]
    options = _OPTIONS.parse(
        [arg for arg in args[:options_end] if not _MODE_LIKE_AN_OPTION.match(arg)] + args[options_end:]
    )
    names = required_operands(options)
    if (reference := options.get("reference")) is not None:
        mode = Mode(f"={reference_node(context, reference).mode:o}")
    elif dashed:
        mode = Mode(",".join(dashed))
    elif len(names) == 1:
        raise CommandError(f"missing operand after ‘{names[0]}’")
    else:
        mode, names = Mode(names[0]), names[1:]
    chatter = options.last_of("v", "c")
    with Report(context, verbose=chatter is not None, quiet="f" in options) as report:
        for name in report.each(names):
            for entry in walk(report, name, Follow.OPERANDS, "cannot access"):
                entry.pruned = "R" not in options
                if not entry.done:
                    _change_mode(report, entry, mode, tells_all=chatter == "v", warns=bool(dashed))
    return report.status


def _change_mode(report: Report, entry: Entry, mode: Mode, *, tells_all: bool, warns: bool) -> None:
    node = entry.node
    if isinstance(node, Symlink):
        name = quoted(entry.path)
        if not entry.depth:
            report.fail(f"cannot operate on dangling symlink {name}")
        elif tells_all:
            report.tell(f"neither symbolic link {name} nor referent has been changed")
        return
    old, is_directory = node.mode, isinstance(node, Directory)
    new = mode.applied(old, is_directory=is_directory, umask=report.context.fs.umask)
    try:
        node.set_mode(new)
    except OSError as error:
        report.cannot("changing permissions of", entry.path, error)
        return
    if new != old and report.verbose:
        report.tell(f"mode of {quoted(entry.path)} changed from {_described(old)} to {_described(new)}")
    elif tells_all:
        report.tell(f"mode of {quoted(entry.path)} retained as {_described(old)}")
    # `chmod -w` spares the bits in the umask, which surprises people.
    if warns and new & ~(expected := mode.applied(old, is_directory=is_directory, umask=0)):
        report.fail(f"{entry.path}: new permissions are {stat.filemode(new)[1:]}, not {stat.filemode(expected)[1:]}")


def _described(mode: int) -> str:
    return f"{mode:04o} ({stat.filemode(mode)[1:]})"
