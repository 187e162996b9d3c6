"""Interleaved timing, and Markdown tables of the results."""

from itertools import count
from statistics import geometric_mean, median
from time import perf_counter

from tests.benchmarks.workloads import varied

_rounds = count(1)


def race(engines, script, *, seconds=1.5, fewest=5):
    """Each engine's median time. Every round has new text; an engine whose output differs from ours gets None."""
    times = {name: [] for name in engines}
    wrong = set()
    ends = None
    while ends is None or len(times["ours"]) <= fewest or (perf_counter() < ends and len(times["ours"]) < 500):
        text, outputs = varied(script, next(_rounds)), {}
        for name, run in engines.items():
            # An engine that takes seconds would use up the time in which the others are told apart.
            if len(times[name]) > 2 and sum(times[name]) > 2 * seconds:
                continue
            started = perf_counter()
            outputs[name] = run(text)
            times[name].append(perf_counter() - started)
        assert outputs.get("ours", True), f"no output from {text}"
        wrong |= {name for name, output in outputs.items() if output != outputs.get("ours", output)}
        ends = ends or perf_counter() + seconds
        if sum(times["ours"]) > 2 * seconds and len(times["ours"]) > 2:
            break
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
