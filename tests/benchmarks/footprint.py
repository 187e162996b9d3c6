"""Memory, and what many tools cost a run."""

import gc
import os
import tracemalloc
from itertools import count

from tests.benchmarks import engines, workloads
from tests.benchmarks.timing import milliseconds, print_table, race, rounds


def peak_kilobytes(run, script):
    run(workloads.varied(script, 1))
    tracemalloc.start()
    run(workloads.varied(script, 2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1024:,.0f}"


def resident_megabytes():
    gc.collect()
    with open("/proc/self/statm") as file:
        return f"{int(file.read().split()[1]) * os.sysconf('SC_PAGE_SIZE') / 2**20:.1f}"


def growth(run):
    numbers = count(1)
    for seconds in (4, 8, 8):
        for _ in rounds(seconds, least=1):
            number = next(numbers)
            run(f"x{number}=$(get_user --id {number} | jq '.id + {number % 5000}'); echo $((x{number} + {number}))")
        yield [f"{number:,}", resident_megabytes()]


def many_tools():
    user = workloads.TOOLS["get_user"]
    runs = {}
    for size in (5, 5000):
        tool = engines.our_tool(
            {"get_user": user} | {f"tool_{n}": (user[0], workloads.schema_of(f"p{n}")) for n in range(1, size)}
        )
        runs[f"{size:,}"] = lambda script, tool=tool: tool.execute(script).stdout
    return ([name, milliseconds(seconds)] for name, seconds in race(runs, workloads.AGENT["one call"]).items())


def main():
    run = engines.agent_engines()["ours"]
    scripts = {name: workloads.AGENT[name] for name in ("one call", "a call piped to jq", "filter 10,000 records")}
    scripts |= {
        "arithmetic": workloads.SHELL["arithmetic"],
        "a million lines through sed": "seq 1000000 | sed s/1/x/ | wc -l",
    }
    print_table(
        ["one run", "peak allocated, KB"], ([name, peak_kilobytes(run, script)] for name, script in scripts.items())
    )
    print_table(["runs so far", "resident, MB"], growth(run))
    print_table(["tools registered", "one call, ms"], many_tools())
