"""The name table of builtins: commands that need the shell's own state. Each is loaded on first use."""

from functools import cache
from importlib import import_module

from shell.commands import load_program
from shell.interp.processes import Builtin

# Each module's builtins. A builtin's function is `run_NAME`, unless `name:other` borrows `run_other`.
_MODULES = {
    "control": "::colon break continue return exit shift let",
    "declare": "declare typeset:declare local export readonly",
    "directories": "cd pwd pushd popd dirs",
    "evaluation": "eval source .:source exec command builtin",
    "getopts": "getopts",
    "jobs": "wait jobs disown",
    "kill": "kill",
    "lookup": "type hash caller",
    "mapfile": "mapfile readarray:mapfile",
    "printf": "printf",
    "read": "read",
    "settings": "set shopt",
    "shells": "bash sh:bash",
    "test": "test [:bracket",
    "trap": "trap",
    "umask": "umask",
    "unset": "unset",
}
_ENTRIES = [(module, entry.rpartition(":")) for module, names in _MODULES.items() for entry in names.split()]
_BUILTINS = {name or other: (module, f"run_{other}") for module, (name, _, other) in _ENTRIES}
#: Builtins in bash that touch no state, and so live with the programs.
_STATELESS = frozenset({"echo", "true", "false"})
#: The commands that bash has built in, such as `cd` and `read`.
BUILTIN_NAMES = frozenset(_BUILTINS) | _STATELESS


def load(name: str) -> Builtin | None:
    return _load(name) if name in BUILTIN_NAMES else None


@cache
def _load(name: str) -> Builtin:
    if name in _STATELESS:
        return load_program(name)
    module, function = _BUILTINS[name]
    builtin: Builtin = getattr(import_module(f"{__name__}.{module}"), function)
    return builtin
