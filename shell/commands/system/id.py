"""id: the sandbox's user and group."""

from shell.commands.helpers.identity import USER, USER_ID
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options

_ACCOUNTS = {USER: USER_ID, "root": 0}
_OPTIONS = Options("u|user g|group G|groups n|name r|real z|zero a")


def run_id(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    choices = sum(key in options for key in "ugG")
    if choices > 1:
        raise CommandError('cannot print "only" of more than one choice')
    if not choices and any(key in options for key in "nrz"):
        raise CommandError("-n, -r and -z need one of -u, -g and -G")
    status = 0
    for wanted in options.operands or [USER]:
        name = next((name for name, number in _ACCOUNTS.items() if wanted in (name, str(number))), None)
        if name is None:
            context.error(f"‘{wanted}’: no such user")
            status = 1
        elif choices:
            context.stdout.write((name if "n" in options else str(_ACCOUNTS[name])) + "\n\0"["z" in options])
        else:
            account = f"{_ACCOUNTS[name]}({name})"
            context.stdout.write(f"uid={account} gid={account} groups={account}\n")
    return status
