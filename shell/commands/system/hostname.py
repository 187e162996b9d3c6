"""hostname: the sandbox's name."""

from shell.commands.helpers.identity import HOST
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options

_OPTIONS = Options("s|short f|fqdn|long d|domain i|ip-address I|all-ip-addresses")


def run_hostname(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    if options.operands:
        raise CommandError("you must be root to change the host name")
    answers = {"i": "127.0.0.1\n", "I": "\n", "d": ""}
    context.stdout.write(answers.get(options.last_of(*"sfdiI") or "", f"{HOST}\n"))
    return 0
