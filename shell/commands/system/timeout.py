"""timeout: runs a command with a time limit."""

from shell.commands.helpers.durations import parse_duration
from shell.context import Context
from shell.errors import SIGKILL, SIGTERM, CommandError
from shell.failures import passed_on
from shell.options import Options
from shell.text.signals import SIGNALS, signal_number

#: These leave a process running. timeout follows each signal with CONT, which undoes those that stop it.
_HARMLESS_SIGNALS = frozenset({"CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "WINCH"})
_TIMED_OUT, _TIMEOUT_FAILED = 124, 125
_OPTIONS = Options(
    "s|signal= k|kill-after= v|verbose preserve-status foreground", permute=False, status=_TIMEOUT_FAILED
)


def run_timeout(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    name = options.get("s")
    signal = SIGTERM if name is None else signal_number(name)
    if signal is None:
        raise CommandError(f"‘{name}’: invalid signal", _TIMEOUT_FAILED)
    grace = parse_duration(options.get("k") or "0", _TIMEOUT_FAILED)
    if len(options.operands) < 2:
        raise CommandError("missing operand; usage: timeout [OPTION] DURATION COMMAND [ARG]...", _TIMEOUT_FAILED)
    duration, *argv = options.operands
    seconds = parse_duration(duration, _TIMEOUT_FAILED)

    scheduler = context.scheduler
    child = context.start(argv)
    timed_out = False
    try:
        for delay, number in ((seconds, signal), (grace, SIGKILL)):
            if not delay or scheduler.join(child, delay):
                break
            timed_out = True
            if "v" in options:
                context.error(f"sending signal {SIGNALS.get(number, number)} to command ‘{argv[0]}’")
            if number in SIGNALS and SIGNALS[number] not in _HARMLESS_SIGNALS:
                context.signal(child, number)
    except BaseException as error:
        scheduler.interrupt(child, error)
        raise
    status = context.finish(child)
    is_replaced = timed_out and "preserve-status" not in options and status != 128 + SIGKILL
    return passed_on(_TIMED_OUT, status) if is_replaced else status
