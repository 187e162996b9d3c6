"""whoami, id, hostname, uname, nproc and tty. They describe the sandbox, never the host."""

from shell.commands.filters import at_most
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options, Parsed
from shell.text.formats import parse_count

USER = "user"
USER_ID = 1000
HOST = "sandbox"
PROCESSORS = 4

_ACCOUNTS = {USER: USER_ID, "root": 0}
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

_WHOAMI = Options("")
_ID = Options("u|user g|group G|groups n|name r|real z|zero a")
_HOSTNAME = Options("s|short f|fqdn|long d|domain i|ip-address I|all-ip-addresses")
_UNAME = Options(
    "a|all s|kernel-name n|nodename r|kernel-release v|kernel-version m|machine p|processor i|hardware-platform "
    "o|operating-system"
)
_NPROC = Options("all ignore=")
_TTY = Options("s|silent|quiet", status=2)


def _without_operands(options: Options, args: list[str]) -> Parsed:
    parsed = options.parse(args)
    at_most(0, parsed.operands)
    return parsed


def run_whoami(context: Context, args: list[str]) -> int:
    _without_operands(_WHOAMI, args)
    context.stdout.write(f"{USER}\n")
    return 0


def run_id(context: Context, args: list[str]) -> int:
    options = _ID.parse(args)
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


def run_hostname(context: Context, args: list[str]) -> int:
    options = _HOSTNAME.parse(args)
    if options.operands:
        raise CommandError("you must be root to change the host name")
    answers = {"i": "127.0.0.1\n", "I": "\n", "d": ""}
    context.stdout.write(answers.get(options.last_of(*"sfdiI") or "", f"{HOST}\n"))
    return 0


def run_uname(context: Context, args: list[str]) -> int:
    options = _without_operands(_UNAME, args)
    if "a" in options:
        facts = [fact for fact in _SYSTEM.values() if fact != "unknown"]
    else:
        facts = [fact for key, fact in _SYSTEM.items() if key in options] or [_SYSTEM["s"]]
    context.stdout.write(" ".join(facts) + "\n")
    return 0


def run_tty(context: Context, args: list[str]) -> int:
    if "s" not in _without_operands(_TTY, args):
        context.stdout.write("not a tty\n")
    return 1


def run_nproc(context: Context, args: list[str]) -> int:
    ignored = _without_operands(_NPROC, args).get("ignore")
    if ignored is not None and not (ignored.isascii() and ignored.isdigit()):
        raise CommandError(f"invalid number: ‘{ignored}’")
    context.stdout.write(f"{max(1, PROCESSORS - parse_count(ignored or ''))}\n")
    return 0
