"""uname: describes the sandbox, never the host."""

from shell.commands.helpers.filters import without_operands
from shell.commands.helpers.identity import HOST
from shell.context import Context
from shell.options import Options

_SYSTEM = {
    "s": "Linux",
    "n": HOST,
    "r": "6.1.0",
    "v": "#1 SMP",
    "m": "x86_64",
    "p": "unknown",
    "i": "unknown",
    "o": "GNU/Linux",
}
_OPTIONS = Options(
    "a|all s|kernel-name n|nodename r|kernel-release v|kernel-version m|machine p|processor i|hardware-platform "
    "o|operating-system"
)


def run_uname(context: Context, args: list[str]) -> int:
    options = without_operands(_OPTIONS, args)
    if "a" in options:
        facts = [fact for fact in _SYSTEM.values() if fact != "unknown"]
    else:
        facts = [fact for key, fact in _SYSTEM.items() if key in options] or [_SYSTEM["s"]]
    context.stdout.write(" ".join(facts) + "\n")
    return 0
