"""`bash` and `sh`: a new shell within the same run and budget."""

import errno

from shell.builtins.settings import apply_options
from shell.errors import CommandError
from shell.expand import references
from shell.interp import programs, scripts
from shell.interp.processes import Process

_INERT = ("--norc", "--noprofile", "--login", "--posix")


def run_bash(process: Process, args: list[str]) -> int:
    if args[:1] == ["--version"]:
        process.stdout.write(f"GNU bash, version {references.scalar(process, 'BASH_VERSION')} (x86_64-pc-linux-gnu)\n")
        return 0
    while args and args[0] in _INERT:
        args = args[1:]
    name = process.argv[0]
    return programs.new_shell(process).live(lambda child: _start(child, name, args))


def _start(child: Process, name: str, args: list[str]) -> int:
    try:
        rest, letters = apply_options(child, args, own_letters="cls")
        if rest[:1] in (["--"], ["-"]):
            rest = rest[1:]
        if "c" in letters:
            if not rest:
                raise CommandError("-c: option requires an argument", 2)
            text, name, file, child.positional = rest[0], (*rest, name)[1], "", rest[2:]
        elif rest and "s" not in letters:
            text, name, file, child.positional = _read_script(child, rest[0]), rest[0], rest[0], rest[1:]
        else:
            text, file, child.positional = child.stdin.read_all(child.budget), name, rest
    except CommandError as error:
        child.complain(f"{name}: {error.message}\n")
        return error.status
    child.extras = child.extras._replace(script_name=name, script_file=file)
    return scripts.run_text(child, text)


def _read_script(process: Process, name: str) -> str:
    try:
        return scripts.read_script(process, name)
    except OSError as error:
        raise CommandError(f"{name}: {error.strerror}", 127 if error.errno == errno.ENOENT else 126) from None
