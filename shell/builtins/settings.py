"""`set` and `shopt`."""

from collections.abc import Iterable

from shell.builtins.arguments import builtin_options
from shell.builtins.listing import list_variables
from shell.errors import CommandError
from shell.interp.control import Abandon
from shell.interp.processes import Process
from shell.state.settings import (
    FIXED_OPTIONS,
    RIVAL_OPTIONS,
    SET_LETTERS,
    SET_OPTIONS,
    SHOPT_OPTIONS,
    UNSUPPORTED_OPTIONS,
)
from shell.state.shell import words_size

_SHOPT = builtin_options("s u p q o")


def run_set(process: Process, args: list[str]) -> int:
    if not args:
        return list_variables(process)
    rest, _ = apply_options(process, args)
    if "noexec" in process.options:
        raise Abandon(0)
    if rest[:1] == ["-"]:
        process.set_options(process.options - {"xtrace", "verbose"})
    positional = rest[1:] if rest[:1] in (["--"], ["-"]) else rest
    if positional or rest == ["--"]:
        process.budget.charge(words_size(positional))
        process.positional = positional
    return 0


def apply_options(process: Process, args: list[str], own_letters: str = "") -> tuple[list[str], str]:
    """Apply options such as `-eu -o pipefail`. Gives the arguments after them, and which of `own_letters` were seen."""
    options, rest = _read_options(process, args, own_letters)
    for letter, name, on in options:
        if letter in SET_LETTERS:
            _change(process, SET_LETTERS[letter], on)
        elif letter in "oO":
            _change_named(process, name, on, of_set=letter == "o")
    return rest, "".join(letter for letter, _, _ in options if letter in own_letters)


def _read_options(process: Process, args: list[str], own_letters: str) -> tuple[list[tuple[str, str, bool]], list[str]]:
    """Each option's letter, its name if it is `-o`, and whether it is turned on; then the operands."""
    with_name = "oO" if own_letters else "o"
    options, index = [], 0
    while index < len(args) and (word := args[index])[:1] in ("-", "+") and word not in ("-", "--"):
        index += 1
        for letter in word[1:]:
            process.budget.step()
            if letter not in SET_LETTERS and letter not in own_letters and letter not in with_name:
                raise CommandError(f"{word if letter == '-' else word[0] + letter}: invalid option", 2)
            named = letter in with_name and index < len(args) and args[index][:1] not in ("", "-", "+")
            options.append((letter, args[index] if named else "", word[0] == "-"))
            index += named
    return options, args[index:]


def _change_named(process: Process, name: str, on: bool, *, of_set: bool) -> None:
    known = SET_OPTIONS if of_set else SHOPT_OPTIONS
    if not name:
        _show(process, known, as_commands=not on, of_set=of_set)
    elif name in known:
        _change(process, name, on)
    else:
        raise CommandError(f"{name}: invalid option name", 2)


def _change(process: Process, name: str, on: bool) -> None:
    if on and name in UNSUPPORTED_OPTIONS:
        raise CommandError(f"{name}: this option is not supported", 2)
    if on and name in RIVAL_OPTIONS:
        process.set_option(RIVAL_OPTIONS[name], False)
    if name not in FIXED_OPTIONS:
        process.set_option(name, on)


def _show(process: Process, names: Iterable[str], *, as_commands: bool, of_set: bool) -> None:
    for name in names:
        on = name in process.options
        if not as_commands:
            process.stdout.write(f"{name:<15}\t{'on' if on else 'off'}\n")
        elif of_set:
            process.stdout.write(f"set {'-' if on else '+'}o {name}\n")
        else:
            process.stdout.write(f"shopt {'-s' if on else '-u'} {name}\n")


def run_shopt(process: Process, args: list[str]) -> int:
    options = _SHOPT.parse(args)
    if "s" in options and "u" in options:
        raise CommandError("cannot set and unset shell options simultaneously")
    known = SET_OPTIONS if "o" in options else SHOPT_OPTIONS
    names, status = [], 0
    for name in options.operands:
        if name in known:
            names.append(name)
        else:
            process.report(f"shopt: {name}: invalid shell option name")
            status = 1
    changing = "s" in options or "u" in options
    if not options.operands:
        names = [name for name in known if not changing or (name in process.options) == ("s" in options)]
    elif changing:
        for name in names:
            _change(process, name, "s" in options)
        return status
    elif not process.options.issuperset(names):
        status = 1
    if "q" not in options:
        _show(process, names, as_commands="p" in options, of_set="o" in options)
    return status
