"""Times us beside bashkit and just-bash, and prints Markdown tables.

    python -m tests.benchmarks [SECTION ...]

It needs the `bench` extra. With no section named, it runs all but `features`, whose table is long.
"""

import sys

from tests.benchmarks import (
    code_tools,
    concurrency,
    engines,
    features,
    footprint,
    growth,
    interfaces,
    pausing,
    phases,
    round_trips,
    timing,
    workloads,
)

SECTIONS = {
    "agent": lambda: timing.print_race("agent scripts", engines.agent_engines(), workloads.AGENT),
    "more-agent": lambda: timing.print_race("more agent scripts", engines.agent_engines(), workloads.MORE_AGENT),
    "shell": lambda: timing.print_race("shell work", engines.shell_engines(), workloads.SHELL),
    "phases": phases.main,
    "growth": growth.main,
    "concurrency": concurrency.main,
    "pausing": pausing.main,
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
        SECTIONS[name]()
