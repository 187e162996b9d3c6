"""Times us beside bashkit, just-bash and Monty, and prints Markdown tables.

    python -m tests.benchmarks [SECTION ...]

It needs the `bench` extra. With no section named, it runs all but `features`, whose table is long.
"""

import sys

from tests.benchmarks import (
    code_tools,
    concurrency,
    engines,
    fairness,
    features,
    footprint,
    growth,
    interfaces,
    loading,
    pausing,
    phases,
    read_ahead,
    round_trips,
    start_up,
    timing,
    workloads,
)


def race_of(title, contenders, scripts):
    return lambda: timing.print_race(title, engines.with_monty(contenders()), scripts)


SECTIONS = {
    "agent": race_of("agent scripts", engines.agent_engines, workloads.AGENT),
    "more-agent": race_of("more agent scripts", engines.agent_engines, workloads.MORE_AGENT),
    "large-values": race_of("large values", engines.agent_engines, workloads.LARGE_VALUES),
    "shell": race_of("shell work", engines.shell_engines, workloads.SHELL),
    "phases": phases.main,
    "growth": growth.main,
    "concurrency": concurrency.main,
    "read-ahead": read_ahead.main,
    "fairness": fairness.main,
    "pausing": pausing.main,
    "start-up": start_up.main,
    "loading": loading.main,
    "footprint": footprint.main,
    "interfaces": interfaces.main,
    "code-tools": code_tools.main,
    "round-trips": round_trips.main,
    "features": features.main,
}

if __name__ == "__main__":
    chosen = sys.argv[1:] or [name for name in SECTIONS if name != "features"]
    if unknown := set(chosen) - set(SECTIONS):
        sys.exit(f"no section named {', '.join(unknown)}; there are: {', '.join(SECTIONS)}")
    for name in chosen:
        print(f"({name} took {timing.timed(SECTIONS[name])[0]:.0f} s)", file=sys.stderr)
