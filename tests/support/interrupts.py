"""Raises KeyboardInterrupt at seeded points of a run, and checks that nothing is left broken.

    python -m tests.support.interrupts SCENARIO POINTS [SEED]

The points are those at which Python runs a signal's handler: the start of a function, and the return of a C one.
"""

import asyncio
import gc
import logging
import os
import random
import sys
import tempfile
import threading
import time
import warnings
from collections import Counter

from scripted_tool import Limits, RunStore, ScriptedTool, Workspace
from shell.sharing import shares, threads


def get(n: int):
    return {"n": n}


async def fetch(n: int):
    await asyncio.sleep(0)
    return n


def put(n: int):
    return n


async def passing(args, proceed):
    return await proceed(args)


def builder():
    tools = ScriptedTool.builder("t").tool(get, read_only=True).tool(fetch, read_only=True).tool(put)
    return tools.limits(Limits(timeout=20))


def scenario(name, folder):
    """A function that makes one run, and what that prints."""
    tool = (builder().around(passing) if name == "around" else builder()).build()
    if name in ("calls", "around"):
        return lambda: tool.execute("get --n 1 >a & get --n 2 >b & fetch --n 3 & wait; put --n 4"), "3\n4\n"
    if name == "workers":
        script = "for n in 1 2 3; do jq -n 'last(range(3e4))' & done | sort -u; jq -n 2; sqlite3 :memory: 'select 3'"
        return lambda: tool.execute(script), "29999\n2\n3\n"
    if name == "workspace":
        home = Workspace(storage=folder, id="ann")
        return lambda: tool.execute("echo 1 > f; echo 2 >> f; cat f", workspace=home), "1\n2\n"
    tool = builder().store(RunStore(f"{folder}/runs.db") if name == "lasting-store" else RunStore()).build()

    def run_anew():
        try:
            return tool.execute("put --n 1 | cat", run_id="same")
        finally:
            sys.setprofile(None)
            tool.store.delete("same")

    return run_anew, "1\n"


def interrupted(run, point):
    """Gives the events that passed, where it was interrupted, and what was raised."""
    events, place = 0, None

    def count(frame, event, _):
        nonlocal events, place
        if event in ("call", "c_return") and frame.f_code.co_filename != __file__ and (events := events + 1) == point:
            place = f"{frame.f_code.co_filename}:{frame.f_lineno} ({event})"
            raise KeyboardInterrupt

    sys.setprofile(count)
    try:
        run()
        sys.setprofile(None)
    except BaseException as error:
        sys.setprofile(None)
        return events, place, type(error)
    return events, place, None


def is_at_rest():
    is_shared_out = any(each.held or each.waiting for each in shares._everything_shared)
    return not is_shared_out and threads.pool._idle == threads.pool._serving


def comes_true(condition):
    give_up = time.monotonic() + 20
    while not condition() and time.monotonic() < give_up:
        time.sleep(0.001)
    return condition()


def descriptors():
    """Those of idle workers apart."""
    for each in list(shares._everything_shared):
        getattr(each, "close", int)()
    gc.collect()
    return len(os.listdir("/dev/fd"))


def sweep(name, points, seed):
    """What went wrong, with how often."""
    faults, ignored = Counter(), []
    sys.unraisablehook = lambda each: ignored.append(each.exc_type)
    logging.getLogger().addHandler(handler := logging.Handler())
    handler.emit = lambda record: faults.update([f"logged {record.getMessage()}: {record.exc_info}"])
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        run, expected = scenario(name, folder)
        run()
        open_before = descriptors()
        run()
        events, *_ = interrupted(run, 0)
        for point in random.Random(seed).sample(range(1, events), min(points, events - 1)):
            ignored.clear()
            _, place, raised = interrupted(run, point)
            if place and raised is not KeyboardInterrupt and KeyboardInterrupt not in ignored:  # As in a finalizer.
                faults[f"{raised} came out, from {place}"] += 1
            if not comes_true(is_at_rest):
                return faults + Counter([f"a place or a thread is still taken, from {place}"])
            if (result := run()).stdout != expected or result.exit_code:
                return faults + Counter([f"the next run gave {result.text()!r}, from {place}"])
        comes_true(is_at_rest)
        # A file on disk is a bare descriptor, which an interrupt can part from whatever would close it.
        if (leaked := descriptors() - open_before) and name != "workspace":
            faults["descriptors are left open"] += leaked
    if threading.active_count() > 12:
        faults["threads are left"] += threading.active_count()
    return faults


if __name__ == "__main__":
    found = sweep(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 0)
    for fault, times in found.most_common():
        print(times, fault)
    sys.exit(bool(found))
