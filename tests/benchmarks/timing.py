"""Interleaved timing, CPU time with that of workers, and Markdown tables of the results."""

import os
from contextlib import suppress
from itertools import count
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from statistics import geometric_mean, median
from time import clock_gettime, perf_counter, process_time, sleep

from tests.benchmarks.in_python import IN_PYTHON
from tests.benchmarks.workloads import varied

_round_numbers = count(1)


def rounds(seconds, least):
    """Counts for this long, and at least this far. A slower machine gets fewer rounds, not a longer wait."""
    ends = perf_counter() + seconds
    for number in count():
        if number >= least and perf_counter() > ends:
            return
        yield number


def timed(function, *arguments):
    """The seconds that the call takes, and its result."""
    started = perf_counter()
    result = function(*arguments)
    return perf_counter() - started, result


def race(engines, script, *, seconds=1.5, translations=None):
    """Each engine's median time, over rounds with new text. One whose output differs from the first's gets None.

    `translations` has the script of each engine that does not speak bash.
    """
    scripts = dict.fromkeys(engines, script) | (translations or {})
    times = {name: [] for name in engines}
    first, wrong = next(iter(engines)), set()
    for number in rounds(seconds, least=8):
        round_number, outputs = next(_round_numbers), {}
        for name, run in engines.items():
            # An engine that takes seconds is not worth waiting for every round.
            if name == first or number < 2 or (name not in wrong and sum(times[name]) < seconds):
                taken, outputs[name] = timed(run, varied(scripts[name], round_number))
                times[name].append(taken)
        assert outputs[first], f"no output from {script}"
        wrong |= {name for name, output in outputs.items() if output != outputs[first]}
    # The first round warms up.
    return {name: None if name in wrong else median(taken[1:]) for name, taken in times.items()}


def cpu_of_ended_children():
    usage = getrusage(RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _cpu_of_workers():
    sleep(0.02)  # A worker tidies up after its reply, and its clock lags while it runs.
    total = cpu_of_ended_children()
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # It has just ended.
            if int(stat.read_text().rpartition(")")[2].split()[1]) == os.getpid():
                # The id that clock_getcpuclockid gives. The times in `stat` are only good to 10 ms.
                total += clock_gettime(~int(stat.parent.name) << 3 | 2)
    return total


def cpu_time(run, script, *, seconds=0.3):
    """The mean over runs in a row, in every thread of this process and in its workers."""
    in_workers, here = _cpu_of_workers(), process_time()
    runs = len([run(varied(script, next(_round_numbers))) for _ in rounds(seconds, least=1)])
    return (process_time() - here + _cpu_of_workers() - in_workers) / runs


def milliseconds(seconds):
    return f"{seconds * 1000:,.{3 if seconds < 0.001 else 1}f}"


def print_table(heading, rows):
    print(f"\n| {' | '.join(heading)} |\n|---|{'---:|' * (len(heading) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def print_race(title, engines, workloads):
    """Each cell has the wall time, and the CPU time in brackets."""
    ratios = {name: [] for name in engines if name != "ours"}

    def cells(workload, script):
        translations = {"Monty": IN_PYTHON[workload]} if "Monty" in engines else {}
        medians = race(engines, script, translations=translations)
        for name, wall in medians.items():
            if wall is None:
                yield from ("wrong output", "")
                continue
            cpu = cpu_time(engines[name], translations.get(name, script))
            yield f"{milliseconds(wall)} ({milliseconds(cpu)})"
            if name in ratios:
                ratios[name].append(wall / medians["ours"])
                yield f"{ratios[name][-1]:.2f}x"

    def rows():
        yield from ([name, *cells(name, script)] for name, script in workloads.items())
        means = (f"**{geometric_mean(each):.2f}x**" for each in ratios.values())
        yield ["**geometric mean**", "", *(cell for mean in means for cell in ("", mean))]

    peers = (cell for peer in ratios for cell in (f"{peer}, ms (CPU)", "our speed"))
    print_table([title, "ours, ms (CPU)", *peers], rows())
