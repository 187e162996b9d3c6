"""tee: copies its input to files and to stdout."""

from contextlib import ExitStack

from shell.context import Context
from shell.errors import SIGPIPE, Signalled
from shell.options import Options

_OPTIONS = Options("a|append i|ignore-interrupts p output-error=?")


def run_tee(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    outlives_pipes = "p" in options or "output-error" in options
    status = 0
    with ExitStack() as stack:
        outputs = [("standard output", context.stdout)]
        for name in options.operands:
            context.budget.checkpoint()
            try:
                outputs.append((name, stack.enter_context(context.open(name, "a" if "a" in options else "w"))))
            except OSError as error:
                context.error(f"{name}: {error.strerror}")
                status = 1
        for chunk in context.stdin.chunks(context.budget):
            for name, stream in outputs.copy():
                context.budget.checkpoint()
                try:
                    stream.write(chunk)
                except OSError as error:
                    context.error(f"{name}: {error.strerror}")
                    outputs.remove((name, stream))
                    status = 1
                except Signalled as signal:
                    if not outlives_pipes or signal.number != SIGPIPE:
                        raise
                    outputs.remove((name, stream))
            if not outputs:
                break
    return status
