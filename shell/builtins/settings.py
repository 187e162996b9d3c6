"""`set` and `shopt`."""

from collections.abc import Iterable

from shell.builtins.arguments import builtin_options
from shell.builtins.listing import list_variables
from shell.errors import CommandError
from shell.interp.processes import Process
from shell.state.settings import SET_LETTERS, SET_OPTIONS, SHOPT_OPTIONS, UNSUPPORTED_OPTIONS
from shell.state.shell import words_size

_SHOPT = builtin_options("s u p q o")


def run_set(process: Process, args: list[str]) -> int:
    if not args:
        return list_variables(process)
    rest, _ = apply_options(process, args)
    if rest[:1] == ["-"]:
        process.set_options(process.options - {"xtrace", "verbose"})
    positional = rest[1:] if rest[:1] in (["--"], ["-"]) else rest
    if positional or rest == ["--"]:
        process.budget.charge(words_size(positional))
        process.positional = positional
    return 0


def apply_options(process: Process, args: list[str], own_letters: str = "") -> tuple[list[str], str]:
    """Apply options such as `-eu -o pipefail`. Gives the arguments after them, and which of `own_letters` were seen."""
    changes: list[tuple[str, bool]] = []
    index, seen = 0, ""
    while index < len(args) and args[index][:1] in ("-", "+") and args[index] not in ("-", "--"):
        sign, letters = args[index][0], args[index][1:]
        index += 1
        for letter in letters:
            if letter in own_letters:
                seen += letter
            elif letter in SET_LETTERS:
                changes.append((SET_LETTERS[letter], sign == "-"))
            elif letter != "o" and (letter != "O" or not own_letters):
                raise CommandError(f"{args[index - 1] if letter == '-' else sign + letter}: invalid option", 2)
            elif index == len(args) or args[index][:1] in ("-", "+"):
                _show(process, SET_OPTIONS, as_commands=sign == "+", of_set=True)
            elif args[index] in (SET_OPTIONS if letter == "o" else SHOPT_OPTIONS):
                changes.append((args[index], sign == "-"))
                index += 1
            else:
                raise CommandError(f"{args[index]}: invalid option name", 2)
    for name, on in changes:
        _change(process, name, on)
    return args[index:], seen


def _change(process: Process, name: str, on: bool) -> None:
    if on and name in UNSUPPORTED_OPTIONS:
        raise CommandError(f"{name}: this option is not supported", 2)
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
