"""Slow calls side by side, `aexecute` beside `execute`, and how long a busy script holds up the event loop."""

import asyncio
import time
from itertools import product
from statistics import median

from shell import Limits, Shell
from tests.benchmarks import engines, workloads
from tests.benchmarks.timing import milliseconds, print_race, print_table, race

FAN_OUTS = {
    "`&`": "for id in {{1..{calls}}}; do slow --id $id & done; wait; echo @N@",
    "`xargs -P`": "seq {calls} | xargs -P 16 -I ID slow --id ID; echo @N@",
}
BUSY = {
    "arithmetic loop": "for ((i = 0; i < 300000; i++)); do ((x += i)); done",
    "functions and substitutions": "f() { echo $1; }; for i in {1..30000}; do x=$(f $i); done",
    "sed, grep and sort, 200,000 lines": "seq 200000 | sed 's/\\(.\\)$/-\\1/' | grep -v 77 | sort | tail -n 1",
    "awk loop": "awk 'BEGIN { for (i = 0; i < 1000000; i++) s += i }'",
    "regex backtracking": "[[ $(printf 'a%.0s' {1..60})b =~ ^(a|aa)+\\1$ ]]",
    "jq loop": "jq -n 'last(range(1e9))'",
}


def slow_tools(seconds, asynchronous=False):
    def sleep(params):
        time.sleep(seconds)
        return "done\n"

    async def sleep_async(params):
        await asyncio.sleep(seconds)
        return "done\n"

    return {"slow": (sleep_async if asynchronous else sleep, workloads.schema_of("id"))}


def entry_points(tool, loop):
    return {
        "execute": lambda script: tool.execute(script).stdout,
        "aexecute": lambda script: loop.run_until_complete(tool.aexecute(script)).stdout,
    }


def overlap(loop):
    for (name, script), asynchronous in product(FAN_OUTS.items(), (False, True)):
        runs = entry_points(engines.our_tool(slow_tools(0.05, asynchronous), asynchronous=asynchronous), loop)
        medians = race(runs, script.format(calls=32))
        yield [f"{name}, {'async' if asynchronous else 'sync'} callback", *map(milliseconds, medians.values())]


def entry_point_costs(loop):
    runs = entry_points(engines.our_tool(asynchronous=True), loop)
    for name, script in workloads.AGENT.items():
        blocking, awaited = race(runs, script, seconds=0.7).values()
        yield [name, milliseconds(blocking), milliseconds(awaited), f"{awaited / blocking:.2f}x"]


async def longest_stall(script):
    running = asyncio.create_task(Shell().arun(script, limits=Limits(timeout=1)))
    longest, last = 0, time.perf_counter()
    while not running.done():
        await asyncio.sleep(0)
        now = time.perf_counter()
        longest, last = max(longest, now - last), now
    return longest


def main():
    loop = asyncio.new_event_loop()
    scripts = {name: script.format(calls=16) for name, script in FAN_OUTS.items()}
    print_race("16 sync calls of 20 ms", engines.agent_engines(slow_tools(0.02)), scripts)
    print_table(["32 calls of 50 ms, 16 at a time", "execute, ms", "aexecute, ms"], overlap(loop))
    print_table(["async callbacks", "execute, ms", "aexecute, ms", "aexecute's time"], entry_point_costs(loop))
    stalls = (
        (name, [loop.run_until_complete(longest_stall(script)) for _ in range(3)]) for name, script in BUSY.items()
    )
    print_table(
        ["busy script", "longest stall of the loop, ms"], ([name, milliseconds(median(each))] for name, each in stalls)
    )
    loop.close()
