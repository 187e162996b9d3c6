"""The variables that a new shell starts with, and those whose values are computed when read."""

from collections.abc import Callable, Mapping

from shell.clock import BILLION, Moment
from shell.fs import HOME
from shell.state.arrays import IndexedArray
from shell.state.settings import SET_LETTERS, SET_OPTIONS, SHOPT_OPTIONS
from shell.state.shell import Frame, GetoptsPosition, RandomState, SecondsOrigin, State
from shell.state.variables import EXPORT, INTEGER, MAGIC, READONLY, Value, Variables
from shell.syntax.nodes import Simple

DEFAULT_IFS = " \t\n"
DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"
DEFAULT_ENVIRONMENT = {
    "HOME": HOME,
    "LANG": "C.UTF-8",
    "LC_ALL": "C.UTF-8",
    "TZ": "UTC",
    "PATH": DEFAULT_PATH,
    "SHELL": "/bin/bash",
    "USER": "user",
}

_MACHINE = "x86_64-pc-linux-gnu"
_VALUES: dict[str, Value] = {
    "BASH": "/usr/bin/bash",
    "BASH_VERSION": "5.2.15(1)-release",
    "EUID": 1000,
    "HOSTNAME": "sandbox",
    "HOSTTYPE": "x86_64",
    "IFS": DEFAULT_IFS,
    "MACHTYPE": _MACHINE,
    "OPTERR": 1,
    "OPTIND": 1,
    "OSTYPE": "linux-gnu",
    "PATH": DEFAULT_PATH,
    "PPID": 1,
    "PS4": "+ ",
    "UID": 1000,
}
_ATTRIBUTES = {
    **dict.fromkeys(("EUID", "PPID", "UID"), INTEGER | READONLY),
    **dict.fromkeys(("OPTIND", "RANDOM", "SECONDS"), INTEGER | MAGIC),
    **dict.fromkeys(("BASHOPTS", "BASH_VERSINFO", "SHELLOPTS"), READONLY),
    "OLDPWD": EXPORT,
}


def initial_variables(environment: Mapping[str, str], cwd: str) -> Variables:
    level = environment.get("SHLVL", "")
    exported = {
        **environment,
        "PWD": cwd,
        "SHLVL": str(int(level) + 1) if level.isdecimal() and len(level) < 4 else "1",
    }
    values: dict[str, Value] = {**_VALUES, **exported, "IFS": DEFAULT_IFS, "OPTIND": 1}
    return Variables(values, {**_ATTRIBUTES, **dict.fromkeys(exported, EXPORT)})


def option_letters(state: State) -> str:
    """`$-`."""
    letters = "".join(letter for letter, name in SET_LETTERS.items() if name in state.options)
    return letters if state.extras.script_file else f"{letters}c"


def assign_magic(state: State, name: str, number: int) -> None:
    if name == "RANDOM":
        state.extras = state.extras._replace(random=RandomState(state.pid, number & 0xFFFFFFFF))
    elif name == "SECONDS":
        state.extras = state.extras._replace(seconds=SecondsOrigin(Moment(), number))
    else:
        state.variables.values[name] = number
        state.extras = state.extras._replace(getopts=GetoptsPosition(number))


def _seconds(state: State) -> int:
    clock, origin = state.clock, state.extras.seconds
    since = clock.ns_at(origin.moment or clock.started)
    return origin.value + max(0, clock.now_ns() - since) // BILLION


def _random(state: State) -> int:
    """bash's own generator, so that `RANDOM=1` gives the same numbers. Each subshell reseeds."""
    pid, seed, last = state.extras.random
    if pid != state.pid:
        seed = state.random.bits(31)
    number = last
    while number == last:
        seed = (seed or 123459876) * 16807 % 0x7FFFFFFF
        number = ((seed >> 16) ^ seed) & 0x7FFF
    state.extras = state.extras._replace(random=RandomState(state.pid, seed, number))
    return number


def _pipe_status(state: State) -> IndexedArray:
    statuses = state.pipe_status
    return IndexedArray([str(statuses)] if isinstance(statuses, int) else list(map(str, statuses)))


def _call_stack(state: State, field: Callable[[Frame], object], main: str) -> IndexedArray:
    entries = [str(field(frame)) for frame in state.frames()]
    return IndexedArray([*entries, main] if state.extras.script_file else entries)


def _in_function(state: State) -> bool:
    return any(frame.name != "source" for frame in state.frames())


def _subshell_level(state: State) -> int:
    """bash counts a pipeline's simple command as a subshell only once its words are expanded."""
    return state.subshell_level - (state.stage is state.command and type(state.stage) is Simple)


def _command(state: State) -> str:
    from shell.syntax.printer import unparse

    command = state.extras.trapped_command if state.extras.running_traps else state.command
    return unparse(command) if command else ""


def _unless_unset(name: str, compute: Callable[[State], int]) -> Callable[[State], int | None]:
    return lambda state: compute(state) if name in state.variables.attributes else None


COMPUTED: dict[str, Callable[[State], Value | None]] = {
    "BASHOPTS": lambda state: ":".join(name for name in SHOPT_OPTIONS if name in state.options),
    "BASHPID": lambda state: state.pid,
    "BASH_COMMAND": _command,
    "BASH_LINENO": lambda state: _call_stack(state, lambda frame: frame.line, "0"),
    "BASH_SOURCE": lambda state: _call_stack(state, lambda frame: frame.file, state.extras.script_file),
    "BASH_SUBSHELL": _subshell_level,
    "BASH_VERSINFO": lambda _: IndexedArray(["5", "2", "15", "1", "release", _MACHINE]),
    "DIRSTACK": lambda state: IndexedArray([state.cwd, *state.extras.directories]),
    "EPOCHREALTIME": lambda state: "{}.{:06d}".format(*divmod(state.clock.now_ns() // 1000, 1_000_000)),
    "EPOCHSECONDS": lambda state: state.clock.now_ns() // BILLION,
    "FUNCNAME": lambda state: _call_stack(state, lambda frame: frame.name, "main") if _in_function(state) else None,
    "GROUPS": lambda _: IndexedArray(["1000"]),
    "LINENO": lambda state: state.line,
    "PIPESTATUS": _pipe_status,
    "RANDOM": _unless_unset("RANDOM", _random),
    "SECONDS": _unless_unset("SECONDS", _seconds),
    "SHELLOPTS": lambda state: ":".join(name for name in SET_OPTIONS if name in state.options),
    "SRANDOM": lambda state: state.random.bits(32),
    "_": lambda state: str(state.argv[-1]),
}
#: The names that a new shell has whatever its environment.
SHELL_VARIABLES = frozenset([*_VALUES, *_ATTRIBUTES, *COMPUTED, "BASH_EXECUTION_STRING", "PWD", "SHLVL"])
