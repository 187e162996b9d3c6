"""Finding and starting programs: ours in `/usr/bin`, `bash` itself, and scripts in the file system."""

from __future__ import annotations

import errno
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

from shell.clock import Moment
from shell.commands import PROGRAMS, load_program
from shell.errors import CommandError
from shell.expand import references
from shell.expand.splitting import charge_for_splitting
from shell.fs import Directory, File, FileSystem, Node, Symlink
from shell.interp import invocation, signals
from shell.state.settings import DEFAULT_OPTIONS, SET_OPTIONS, SHOPT_OPTIONS
from shell.state.shell import NOTHING_HASHED, Extras, Hashed, SecondsOrigin
from shell.state.special import DEFAULT_PATH, initial_variables
from shell.state.variables import EXPORT
from shell.streams import os_error

if TYPE_CHECKING:
    from shell.interp.processes import Builtin, Process

SHELLS = ("bash", "sh")
#: Builtins that other programs can start too.
BUILTIN_PROGRAMS = frozenset({"[", "echo", "false", "kill", "printf", "pwd", "test", "true", *SHELLS})
#: The commands that stand for programs, such as `grep`, which `xargs` and `timeout` can start.
PROGRAM_NAMES = frozenset(PROGRAMS) | BUILTIN_PROGRAMS
BIN = "/usr/bin"
_IN_BIN = f"{BIN}/"


class _Program(File):
    def __init__(self, name: str) -> None:
        super().__init__(mode=0o555)
        self.name = name


class _ProgramDirectory(Directory):
    def __init__(self) -> None:
        super().__init__(mode=0o555)

    def get(self, name: str) -> Node | None:
        return _Program(name) if name in PROGRAM_NAMES else None

    def names(self) -> list[str]:
        return sorted(PROGRAM_NAMES)


def is_ours(node: Node) -> bool:
    return isinstance(node, _Program)


def install(fs: FileSystem) -> None:
    fs.root.add("usr", Directory({"bin": _ProgramDirectory()}))
    fs.root.add("bin", Symlink("usr/bin"))


def search_path(process: Process, name: str) -> Iterator[tuple[str, File]]:
    """The files of this name in the directories of PATH."""
    if "/" in name:
        return
    directories = references.scalar(process, "PATH") or ""
    charge_for_splitting(process, directories, ":")
    for directory in directories.split(":"):
        process.budget.step()
        path = f"{directory.rstrip('/')}/{name}" if directory else f"./{name}"
        if isinstance(node := process.fs.find(process.path(path)), File):
            yield path, node


def find(process: Process, name: str) -> str | None:
    """The executable file of this name."""
    if "/" in name:
        node = process.fs.find(process.path(name))
        return name if isinstance(node, File) and node.mode & 0o100 else None
    if name and process.session.commands.get(name) is not None:
        return f"{BIN}/{name}"
    return next((path for path, node in search_path(process, name) if node.mode & 0o100), None)


def locate(process: Process, name: str) -> str | None:
    """The file that the shell would try to run, which is one that is not executable if there is no other."""
    return find(process, name) or next((path for path, _ in search_path(process, name)), None)


def remembered(process: Process, name: str) -> Hashed | None:
    entry = process.hashed.get(name)
    return entry if entry is not None and entry.search_path == process.variables.values.get("PATH") else None


def remember(process: Process, name: str, path: str, hits: int) -> None:
    process.hashed = {**process.hashed, name: Hashed(process.variables.values.get("PATH"), path, hits)}


def load(process: Process, name: str) -> Builtin | None:
    path = name if "/" in name else _look_up(process, name)
    if path is None:
        return None
    if path.startswith(_IN_BIN):
        base = path.removeprefix(_IN_BIN)
        # A bare name gets here only if the host has no such command.
        hosts = None if base == name else process.session.commands.get(base)
        if command := hosts or (load_program(base) if base in PROGRAMS else None):
            return command
    try:
        node = process.fs.stat(process.path(path))
        if not isinstance(node, File) or not node.mode & 0o100:
            raise os_error(errno.EISDIR if isinstance(node, Directory) else errno.EACCES)
    except OSError as error:
        raise CommandError(str(error.strerror), 127 if error.errno == errno.ENOENT else 126) from None
    if isinstance(node, _Program):
        return load_program(node.name) if node.name in PROGRAMS else process.session.load_builtin(node.name)
    return partial(_run_script, path)


def _look_up(process: Process, name: str) -> str | None:
    path: str | None
    if entry := remembered(process, name):
        path, hits = entry.file, entry.hits
    elif name in PROGRAMS and process.variables.values.get("PATH") == DEFAULT_PATH:
        path, hits = _IN_BIN + name, 0
    else:
        path, hits = locate(process, name), 0
    if path is not None:
        remember(process, name, path, hits + 1)
    return path


def _run_script(path: str, process: Process, args: list[str]) -> int:
    with process.open(path) as stream:
        first = stream.read_line(process.budget).removeprefix("\ufeff")
    interpreter = first[2:].strip().split(None, 1) if first.startswith("#!") else []
    if len(interpreter) == 2 and interpreter[0].endswith("/env"):
        interpreter = [word for word in interpreter[1].split() if word != "-S"]
    argv = [*(interpreter or ["bash"]), path, *args]
    return child_for_program(process).run_to_exit(lambda child: invocation.run_as_program(child, argv))


def child_for_program(process: Process) -> Process:
    """A child to run the current command. If the process has nothing else to do, the child takes over its pid."""
    child = process.fork()
    process.in_program = False
    child.sole_command = child.command
    child.direct_stdin = process.direct_stdin
    if process.sole_command is process.command:
        child.pid, process.pid = process.pid, child.pid
        process.session.processes.update({child.pid: child, process.pid: process})
        process.traps = signals.IGNORE_ALL
    return child


def replace_environment(process: Process, environment: Mapping[str, str]) -> None:
    variables = process.variables
    for name in process.environment():
        variables.take(name)
    for name, value in environment.items():
        variables.bind(name, (value, EXPORT))
    variables.values.setdefault("PATH", DEFAULT_PATH)


def new_shell(process: Process) -> Process:
    """A child that keeps only what a new bash would: the environment, exported functions, descriptors, directory."""
    child = child_for_program(process)
    if process.getenv("PWD") != process.cwd and process.fs.find(process.cwd):
        child.cwd = process.fs.real_path(process.cwd)
    child.variables.release()
    child.variables = initial_variables(process.environment(), child.cwd)
    extras = process.extras
    child.variables.values["PPID"] = extras.shell_pid
    child.functions = {name: function for name, function in process.functions.items() if function.exported}
    child.extras = Extras(
        shell_pid=child.pid,
        seconds=SecondsOrigin(Moment()),
        umask=extras.umask,
        leaders=extras.leaders,
        first_stdin=child.stdin,
    )
    child.traps, child.hashed, child.parent_jobs = signals.ignored(child), NOTHING_HASHED, {}
    child.frame = child.sole_command = None
    child.direct_stdin = False
    child.status = child.tested = child.loop_depth = child.subshell_level = child.trace_level = 0
    child.set_options(_exported_options(process))
    return child


def _exported_options(process: Process) -> frozenset[str]:
    options = DEFAULT_OPTIONS
    for variable, names in (("SHELLOPTS", SET_OPTIONS), ("BASHOPTS", SHOPT_OPTIONS)):
        if process.variables.attributes.get(variable, 0) & EXPORT:
            options |= process.options.intersection(names)
    return options
