"""Interleaved timing, and Markdown tables of the results."""

from itertools import count
from statistics import geometric_mean, median
from time import perf_counter

from tests.benchmarks.workloads import varied

_rounds = count(1)


def race(engines, script, *, seconds=1.5):
    """Each engine's median time, over rounds with new text. One whose output differs from the first's gets None."""
    times = {name: [] for name in engines}
    first, wrong = next(iter(engines)), set()
    ends = perf_counter() + seconds
    while len(times[first]) < 8 or (perf_counter() < ends and len(times[first]) < 500):
        text, outputs = varied(script, next(_rounds)), {}
        for name, run in engines.items():
            # An engine that takes seconds is not worth waiting for every round.
            if name == first or len(times[name]) < 3 or sum(times[name]) < 3 * seconds:
                started = perf_counter()
                outputs[name] = run(text)
                times[name].append(perf_counter() - started)
        assert outputs[first], f"no output from {text}"
        wrong |= {name for name, output in outputs.items() if output != outputs[first]}
    # The first round warms up.
    return {name: None if name in wrong else median(taken[1:]) for name, taken in times.items()}


def milliseconds(seconds):
    return "wrong output" if seconds is None else f"{seconds * 1000:,.{3 if seconds < 0.001 else 1}f}"


def print_table(heading, rows):
    print(f"\n| {' | '.join(heading)} |\n|---|{'---:|' * (len(heading) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def print_race(title, engines, workloads):
    peers = [name for name in engines if name != "ours"]
    ratios = {peer: [] for peer in peers}

    def rows():
        for name, script in workloads.items():
            medians = race(engines, script)
            row = [name, milliseconds(medians["ours"])]
            for peer in peers:
                if medians[peer] is not None:
                    ratios[peer].append(medians[peer] / medians["ours"])
                row += [milliseconds(medians[peer]), "" if medians[peer] is None else f"{ratios[peer][-1]:.2f}x"]
            yield row
        yield [
            "**geometric mean**",
            "",
            *(cell for peer in peers for cell in ("", f"**{geometric_mean(ratios[peer]):.2f}x**")),
        ]

    print_table([title, "ours, ms", *(cell for peer in peers for cell in (f"{peer}, ms", "our speed"))], rows())
