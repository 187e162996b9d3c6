"""`trap`."""

from shell.builtins.arguments import builtin_options, integer
from shell.costs import text_size
from shell.errors import CommandError
from shell.interp.processes import Process
from shell.interp.signals import trap_name
from shell.state.shell import NO_TRAPS
from shell.text.signals import SIGNALS, signal_number

_OPTIONS = builtin_options("l p")
_NUMBERED = [trap_name(number) for number in range(max(SIGNALS) + 1)]
_CONDITIONS = [*_NUMBERED, "DEBUG", "ERR", "RETURN"]


def signal_table() -> str:
    entries = [f"{number:2}) SIG{name}" for number, name in SIGNALS.items()]
    rows = ["\t".join(entries[start : start + 5]) for start in range(0, len(entries), 5)]
    return "\n".join(rows) + "\t\n"


def _condition(spec: str) -> str | None:
    if spec.upper() in _CONDITIONS:
        return spec.upper()
    number = integer(spec)
    number = signal_number(spec) if number is None else number
    return _NUMBERED[number] if number is not None and 0 <= number < len(_NUMBERED) else None


def run_trap(process: Process, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    if "l" in options:
        process.stdout.write(signal_table())
        return 0
    showing = "p" in options or not options.operands
    code, specs = ("", options.operands) if showing else _code_and_specs(options.operands)
    names = []
    for spec in specs:
        process.budget.step()
        if name := _condition(spec):
            names.append(name)
        else:
            process.report(f"trap: {spec}: invalid signal specification")
    if showing:
        _show(process, names if specs else _CONDITIONS)
    else:
        _change(process, code, names)
    return 0 if len(names) == len(specs) else 1


def _code_and_specs(words: list[str]) -> tuple[str, list[str]]:
    """`trap INT` and `trap 1 2` leave out the `-`."""
    if _condition(words[0]) and (len(words) == 1 or words[0].isdigit()):
        return "-", words
    if len(words) == 1:
        raise CommandError("usage: trap [-lp] [[arg] signal_spec ...]", 2)
    return words[0], words[1:]


def _show(process: Process, names: list[str]) -> None:
    shown = process.extras.parent_traps or process.traps
    for name in filter(shown.__contains__, names):
        process.budget.charge(4 * len(shown[name]))
        quoted = shown[name].replace("'", "'\\''")
        process.stdout.write(f"trap -- '{quoted}' {name}\n")


def _change(process: Process, code: str, names: list[str]) -> None:
    if "SIGCHLD" in names and code not in ("", "-"):
        raise CommandError("CHLD: this trap is not supported; use wait -n", 2)
    process.budget.charge(text_size(code))
    kept = {name: old for name, old in process.traps.items() if name not in names}
    process.traps = kept if code == "-" else kept | dict.fromkeys(names, code)
    process.extras = process.extras._replace(parent_traps=NO_TRAPS)
    process.update_watch()
