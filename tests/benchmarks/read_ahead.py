"""Plain loops over slow reads, and what watching for such loops costs while calls are instant."""

import asyncio
import time

from scripted_tool import Limits
from tests.benchmarks import engines, workloads
from tests.benchmarks.timing import milliseconds, print_table, race

LATENCY = 0.05
#: Each makes 48 reads.
LOOPS = {
    "`for`": "for id in $(seq 48); do order --id $id | jq -r .customer; done; echo @N@",
    "`while read`": "seq 48 | while read -r id; do order --id $id | jq -r .customer; done; echo @N@",
    "two dependent reads": "for id in $(seq 24); do customer=$(order --id $id | jq -r .customer);"
    " order --id $customer | jq .total; done; echo @N@",
    "a running total": "sum=@N@; for id in $(seq 48); do sum=$((sum + $(order --id $id | jq .total))); done; echo $sum",
}
#: bashkit's tool mode has no files, so it gets the same work with a variable.
WITH_FILE = "for id in $(seq 48); do order --id $id > /tmp/order; jq .total /tmp/order; done; echo @N@"
WITHOUT_FILE = 'for id in $(seq 48); do o=$(order --id $id); echo "$o" | jq .total; done; echo @N@'
INSTANT = {
    "48 reads": LOOPS["`for`"],
    "20,000 turns with no call": "for ((i = 0; i < 20000; i++)); do ((x += i)); done; echo $x @N@",
    "5,000 loops of four turns": "for i in {1..5000}; do for j in 1 2 3 4; do ((x += j)); done; done; echo $x @N@",
}


def order(params):
    return f'{{"customer": {100 + int(params["id"])}, "total": {3 * int(params["id"])}}}\n'


def slowly(params):
    time.sleep(LATENCY)
    return order(params)


async def slowly_async(params):
    await asyncio.sleep(LATENCY)
    return order(params)


def tools(function):
    return {"order": (function, workloads.schema_of("id"))}


def slow_rows():
    ours, theirs = engines.our_tool(tools(slowly_async), asynchronous=True), engines.bashkit_tool(tools(slowly))
    runs = {
        "execute": lambda script: ours.execute(script).stdout,
        "aexecute": lambda script: asyncio.run(ours.aexecute(script)).stdout,
        "bashkit": lambda script: theirs.execute_sync(script).stdout,
    }
    for name, script in (LOOPS | {"a temporary file": WITH_FILE}).items():
        times = race(runs, script, translations={"bashkit": WITHOUT_FILE} if script is WITH_FILE else None)
        yield [name, *map(milliseconds, times.values()), f"{times['bashkit'] / times['execute']:.1f}x"]


def instant_rows():
    tool = engines.our_tool(tools(order), asynchronous=True)
    off = Limits(max_concurrency=1)
    runs = {
        "on": lambda script: tool.execute(script).stdout,
        "off": lambda script: tool.execute(script, limits=off).stdout,
    }
    for name, script in INSTANT.items():
        yield [name, *map(milliseconds, race(runs, script).values())]


def main():
    print_table(["48 reads of 50 ms", "execute, ms", "aexecute, ms", "bashkit, ms", "our speed"], slow_rows())
    print_table(["instant async reads", "reading ahead on, ms", "off, ms"], instant_rows())
