"""A small run beside four that each try to take every jq worker, thread and connection, and the processor."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from statistics import median, quantiles

from scripted_tool import Limits, ScriptedTool
from tests.benchmarks.timing import milliseconds, print_table
from tests.support.holding import holding_api

GREEDY = """
seq 8 | xargs -P 8 -I@ jq -n 'last(range(1e12))' &
seq 5000 | xargs -P 64 -I@ nap &
seq 64 | xargs -P 64 -I@ slow_page &
while :; do ((n++)); done
"""
#: A filter that is only a path would need no worker.
SMALL = {"a function": "get --id 7 | jq '[.id] | add'", "HTTP": "quick_page | jq '[.id] | add'"}
SECONDS, GAP_SECONDS = 20, 0.01
#: Each greedy run is followed by another, so their starts and ends are in the figures too.
GREEDY_LIMITS = [
    Limits(timeout=SECONDS / runs, max_concurrency=128, max_tool_calls=10**6, max_steps=10**9) for runs in (1, 2, 3, 4)
]


def get(id: int):
    return {"id": id}


def nap():
    time.sleep(1)


def arrivals(times, ends):
    """Each small script. Its time runs from when it is due, so a wait for the loop or the GIL counts."""
    for name in cycle(SMALL):
        due = time.perf_counter() + GAP_SECONDS
        if due > ends:
            return
        yield SMALL[name]
        times[name].append(time.perf_counter() - due)


def require(result, exit_code, stdout):
    assert (result.exit_code, result.stdout) == (exit_code, stdout), result.text()


def on_a_loop(tool, times, ends):
    async def greedy(limits):
        while time.perf_counter() < ends - 1:
            require(await tool.aexecute(GREEDY, limits=limits), 124, "")

    async def small():
        for script in arrivals(times, ends):
            await asyncio.sleep(GAP_SECONDS)
            require(await tool.aexecute(script), 0, "7\n")

    async def together():
        await asyncio.gather(small(), *map(greedy, GREEDY_LIMITS))

    asyncio.run(together())


def on_threads(tool, times, ends):
    def greedy(limits):
        while time.perf_counter() < ends - 1:
            require(tool.execute(GREEDY, limits=limits), 124, "")

    with ThreadPoolExecutor(len(GREEDY_LIMITS)) as threads:
        others = threads.map(greedy, GREEDY_LIMITS)
        for script in arrivals(times, ends):
            time.sleep(GAP_SECONDS)
            require(tool.execute(script), 0, "7\n")
        list(others)


def rows(tool):
    for host, measure in (("`aexecute`", on_a_loop), ("`execute` on threads", on_threads)):
        times = {name: [] for name in SMALL}
        measure(tool, times, time.perf_counter() + SECONDS)
        for name, each in times.items():
            figures = median(each), quantiles(each, n=100, method="inclusive")[-1], max(each)
            yield f"{host}, {name}", len(each), *map(milliseconds, figures)


def main():
    with holding_api() as api:
        builder = ScriptedTool.builder("shop").tool(get, read_only=True).tool(nap, read_only=True)
        tool = builder.tools(api).build()
        for script in SMALL.values():
            tool.execute(script)
        print_table(["a small run beside four greedy ones", "runs", "median", "99th percentile", "worst"], rows(tool))
