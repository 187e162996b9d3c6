"""What a store adds to a run: `python -m tests.benchmarks.stores`. It needs PostgreSQL's `pg_ctl` on the PATH."""

import tempfile
from collections import defaultdict
from statistics import median
from time import perf_counter

from scripted_tool import RunStore, ScriptResult, ToolCall
from scripted_tool.durable.store import RunKey
from tests.support.postgres import Server

RESULT = ScriptResult("output\n" * 50, "", 0, calls=[ToolCall("refund", {"amount": 5}, 1)] * 5)


def measure(store, runs=200):
    times = defaultdict(list)

    def timed(step, function, *arguments):
        start = perf_counter()
        value = function(*arguments)
        times[step].append(perf_counter() - start)
        return value

    for number in range(runs):
        key = RunKey("shop", None, None, str(number))
        lease = timed("claim a new run", store.claim, key, "script")
        for _ in range(4):
            timed("append 1 KB", lease.append, bytes(1000))
        lease.release()
        lease = timed("claim a stored run", store.claim, key, None)
        timed("end", lease.end, RESULT)
        lease.release()
    return ", ".join(f"{step} {median(seconds) * 1000:.2f} ms" for step, seconds in times.items())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        locations = {"memory": None, "SQLite": f"{folder}/runs.db", "PostgreSQL": Server(fsync=True).url()}
        for name, location in locations.items():
            with RunStore(location) as store:
                print(f"{name}: {measure(store)}")
