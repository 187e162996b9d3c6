"""`bash` and `sh`: a new shell within the same run and budget."""

import errno
from itertools import takewhile

from shell.builtins.settings import apply_options
from shell.errors import CommandError
from shell.expand import references
from shell.interp import invocation, programs, scripts
from shell.interp.processes import Process

#: How far into its first line a NUL marks a file as binary.
_SAMPLE = 80
#: There are no start-up files and no line editing, so most of the long options have nothing to do.
_LONG_OPTIONS = {
    **{name: [] for name in ("--norc", "--noprofile", "--login", "--noediting")},
    "--posix": ["-o", "posix"],
    "--verbose": ["-v"],
}


def run_bash(process: Process, args: list[str]) -> int:
    if args[:1] == ["--version"]:
        process.stdout.write(f"GNU bash, version {references.scalar(process, 'BASH_VERSION')} (x86_64-pc-linux-gnu)\n")
        return 0
    long = list(takewhile(_LONG_OPTIONS.__contains__, args))
    args = [*(word for option in long for word in _LONG_OPTIONS[option]), *args[len(long) :]]
    name = process.argv[0]
    return programs.new_shell(process).run_to_exit(lambda child: _start(child, name, args))


def _start(child: Process, name: str, args: list[str]) -> int:
    try:
        text = _prepare(child, name, args)
    except CommandError as error:
        child.complain(f"{name}: {error.message}\n")
        return error.status
    start_up = child.getenv("BASH_ENV")
    if start_up and child.fs.find(child.path(start_up)) and "noexec" not in child.options:
        invocation.invoke(child, [".", child.path(start_up)], use_functions=False)
    return scripts.run_text(child, text, is_whole_shell=True)


def _prepare(child: Process, name: str, args: list[str]) -> str:
    """Set the shell's options, `$0` and arguments, and give the text to run."""
    rest, letters = apply_options(child, args, own_letters="cils")
    if "i" in letters:
        raise CommandError("-i: interactive shells are not supported", 2)
    if rest[:1] in (["--"], ["-"]):
        rest = rest[1:]
    if "c" in letters:
        if not rest:
            raise CommandError("-c: option requires an argument", 2)
        text, name, file, child.positional = rest[0], (*rest, name)[1], "", rest[2:]
        child.variables.values["BASH_EXECUTION_STRING"] = text
    elif rest and "s" not in letters:
        text, name, file, child.positional = _read_script(child, rest[0]), rest[0], rest[0], rest[1:]
    else:
        text, file, child.positional = _read_script(child, "/dev/stdin"), name, rest
    child.extras = child.extras._replace(script_name=name, script_file=file)
    return text


def _read_script(process: Process, name: str) -> str:
    """The file is looked for in the working directory, and then along PATH."""
    on_path = () if "/" in name or process.fs.find(process.path(name)) else programs.search_path(process, name)
    found = next(iter(on_path), None)
    if found and programs.is_ours(found[1]):
        raise CommandError(f"{name}: cannot execute binary file; to run a command, use bash -c", 126)
    try:
        text = scripts.read_script(process, name, found[:1] if found else ())
    except OSError as error:
        raise CommandError(f"{name}: {error.strerror}", 127 if error.errno == errno.ENOENT else 126) from None
    if "\0" in text[:_SAMPLE].partition("\n")[0]:
        raise CommandError(f"{name}: cannot execute binary file; a script must be UTF-8 text", 126)
    return text
