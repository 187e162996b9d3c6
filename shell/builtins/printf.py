"""`printf`. The formatting itself is in `shell.text.printf`."""

from shell.builtins.arguments import builtin_options
from shell.errors import CommandError
from shell.expand import references
from shell.interp.processes import Process
from shell.streams import Capture
from shell.text.printf import printf

_OPTIONS = builtin_options("v=")


def run_printf(process: Process, args: list[str]) -> int:
    target = None
    if args and args[0][:1] == "-":
        options = _OPTIONS.parse(args)
        target, args = options.get("v"), options.operands
    if not args:
        raise CommandError("usage: printf [-v var] format [arguments]", 2)
    if target is None:
        return printf(process, args[0], args[1:], process.descriptors[1].write)
    if references.split_reference(target) is None:
        raise CommandError(f"`{target}': not a valid identifier", 2)
    capture = Capture(process.scheduler)
    status = printf(process, args[0], args[1:], capture.write)
    references.assign_reference(process, target, capture.result().partition("\0")[0])
    return status
