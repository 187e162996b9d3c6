"""Finding and starting programs: ours in `/usr/bin`, `bash` itself, and scripts in the file system."""

from __future__ import annotations

import errno
from collections.abc import Iterator, Mapping
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

from shell.commands import PROGRAMS, load_program
from shell.errors import CommandError
from shell.expand import references
from shell.fs import Directory, File, FileSystem, Node, Symlink
from shell.interp import invocation
from shell.state.settings import DEFAULT_OPTIONS
from shell.state.shell import NO_TRAPS, Extras
from shell.state.special import DEFAULT_PATH, initial_variables
from shell.state.variables import EXPORT
from shell.streams import os_error

if TYPE_CHECKING:
    from shell.interp.processes import Builtin, Process

SHELLS = ("bash", "sh")
#: Builtins that other programs can start too.
BUILTIN_PROGRAMS = frozenset({"[", "echo", "false", "kill", "printf", "pwd", "test", "true", *SHELLS})
PROGRAM_NAMES = frozenset(PROGRAMS) | BUILTIN_PROGRAMS
_BIN = "/usr/bin"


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


def install(fs: FileSystem) -> None:
    fs.root.add("usr", Directory({"bin": _ProgramDirectory()}))
    fs.root.add("bin", Symlink("usr/bin"))


def search_path(process: Process, name: str) -> Iterator[tuple[str, File]]:
    """The files of this name in the directories of PATH."""
    for directory in (references.scalar(process, "PATH") or "").split(":"):
        process.budget.step()
        path = f"{directory.rstrip('/')}/{name}" if directory else f"./{name}"
        if isinstance(node := process.fs.find(process.path(path)), File):
            yield path, node


def find(process: Process, name: str) -> str | None:
    if "/" in name:
        node = process.fs.find(process.path(name))
        return name if isinstance(node, File) and node.mode & 0o100 else None
    if name and process.session.commands.get(name) is not None:
        return f"{_BIN}/{name}"
    return next((path for path, node in search_path(process, name) if node.mode & 0o100), None)


def load(process: Process, name: str) -> Builtin | None:
    if name in PROGRAMS and process.variables.values.get("PATH") == DEFAULT_PATH:
        return load_program(name)
    path = name if "/" in name else find(process, name) or next((path for path, _ in search_path(process, name)), None)
    if path is None:
        return None
    if path.startswith(_BIN) and (command := process.session.commands.get(path.removeprefix(f"{_BIN}/"))):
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


def _run_script(path: str, process: Process, args: list[str]) -> int:
    with process.open(path) as stream:
        first = stream.read_line(process.budget)
    interpreter = first[2:].strip().split(None, 1) if first.startswith("#!") else []
    if len(interpreter) == 2 and interpreter[0].endswith("/env"):
        interpreter = [word for word in interpreter[1].split() if word != "-S"]
    argv = [*(interpreter or ["bash"]), path, *args]
    return process.fork().live(lambda child: invocation.run_as_program(child, argv))


def replace_environment(process: Process, environment: Mapping[str, str]) -> None:
    variables = process.variables
    for name in process.environment():
        variables.take(name)
    for name, value in environment.items():
        variables.bind(name, (value, EXPORT))
    variables.values.setdefault("PATH", DEFAULT_PATH)


def new_shell(process: Process) -> Process:
    """A child that keeps only what a new bash would: the environment, exported functions, descriptors, directory."""
    child = process.fork()
    child.variables.release()
    child.variables = initial_variables(process.environment(), process.cwd)
    child.functions = {name: function for name, function in process.functions.items() if function.exported}
    child.extras = Extras(shell_pid=child.pid, epoch=monotonic(), umask=process.extras.umask)
    child.parent_jobs = {}
    child.options, child.traps, child.call, child.watched = DEFAULT_OPTIONS, NO_TRAPS, None, False
    child.status = child.tested = child.loop_depth = child.subshell_level = child.trace_level = 0
    return child
