"""`trap`."""

from shell.builtins.arguments import builtin_options
from shell.errors import CommandError
from shell.interp.processes import Process
from shell.state.shell import NO_TRAPS
from shell.text.signals import SIGNALS, signal_number

_OPTIONS = builtin_options("l p")
_CONDITIONS = ["EXIT", *(f"SIG{name}" for name in SIGNALS.values()), "DEBUG", "ERR", "RETURN"]


def signal_table() -> str:
    entries = [f"{number:2}) SIG{name}" for number, name in SIGNALS.items()]
    rows = ["\t".join(entries[start : start + 5]) for start in range(0, len(entries), 5)]
    return "\n".join(rows) + "\t\n"


def _condition(spec: str) -> str | None:
    if spec.upper() in _CONDITIONS:
        return spec.upper()
    number = 0 if spec == "0" else signal_number(spec)
    return None if number is None else f"SIG{SIGNALS[number]}" if number else "EXIT"


def run_trap(process: Process, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    if "l" in options:
        process.stdout.write(signal_table())
        return 0
    specs, code = options.operands, "-"
    showing = "p" in options or not specs
    if not showing and not (specs[0].isdigit() and _condition(specs[0])):
        if len(specs) > 1:
            code, specs = specs[0], specs[1:]
        elif _condition(specs[0]) is None:
            raise CommandError("usage: trap [-lp] [[arg] signal_spec ...]", 2)
    names = [name for spec in specs if (name := _condition(spec))]
    for spec in specs:
        if _condition(spec) is None:
            process.report(f"trap: {spec}: invalid signal specification")
    if showing:
        shown = process.extras.parent_traps or process.traps
        for name in filter(shown.__contains__, names if specs else _CONDITIONS):
            quoted = shown[name].replace("'", "'\\''")
            process.stdout.write(f"trap -- '{quoted}' {name}\n")
    else:
        process.budget.charge(len(code))
        kept = {name: old for name, old in process.traps.items() if name not in names}
        process.traps = kept if code == "-" else kept | dict.fromkeys(names, code)
        process.extras = process.extras._replace(parent_traps=NO_TRAPS)
        process.update_watch()
    return 0 if len(names) == len(specs) else 1
