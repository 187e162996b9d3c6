"""Where the time of each agent script goes. The timers themselves add about half a microsecond to each entry."""

from collections import Counter
from contextlib import ExitStack
from statistics import median
from time import perf_counter
from unittest.mock import patch

from scripted_tool.params import flags
from scripted_tool.run import command, hostcall, state
from shell import runner
from shell.commands.workers import pool
from shell.interp import compiler
from tests.benchmarks import engines, workloads
from tests.benchmarks.timing import print_table, rounds

PHASES = {
    "parse": (runner, "parse"),
    "check": (state, "check"),
    "compile": (compiler, "compile_command"),
    "flags and validation": (flags.Flags, "parse"),
    "limits and record": (command.ToolCommand, "__call__"),
    "callback": (hostcall.HostCall, "_call"),
    "jq worker": (pool.Pool, "exchange"),
}
REST = "the rest of the shell"


class Stopwatch:
    """Gives each moment to the innermost phase that is running."""

    def __init__(self):
        self.spent, self.running, self.last = Counter(), [REST], perf_counter()

    def lap(self):
        now = perf_counter()
        self.spent[self.running[-1]] += now - self.last
        self.last = now

    def timed(self, phase, function):
        def run(*args, **keywords):
            self.lap()
            self.running.append(phase)
            try:
                return function(*args, **keywords)
            finally:
                self.lap()
                self.running.pop()

        return run


def rows(watch):
    runs = engines.agent_engines()
    for name, script in workloads.AGENT.items():
        samples = []
        for number in rounds(1.5, least=9):
            text = workloads.varied(script, 10**6 + number)
            runs["bashkit"](text)  # As in the race, it leaves the processor's caches cold.
            watch.spent, watch.last = Counter(), perf_counter()
            runs["ours"](text)
            watch.lap()
            samples.append(watch.spent)
        yield [name, *(f"{median(each[phase] for each in samples) * 1e6:,.0f}" for phase in [*PHASES, REST])]


def main():
    watch = Stopwatch()
    with ExitStack() as patches:
        for phase, (owner, name) in PHASES.items():
            patches.enter_context(patch.object(owner, name, watch.timed(phase, getattr(owner, name))))
        print_table(["µs", *PHASES, REST], rows(watch))
