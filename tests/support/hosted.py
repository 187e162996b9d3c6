"""Uses each part that needs a thread, a loop or a process, within some kind of host. It fails by raising.

python -m tests.support.hosted HOST CHECK ...
"""

import sys

if __name__ == "__main__":
    HOST = sys.argv[1]
    if HOST == "gevent-after-import":
        import shell.commands.jq.pool  # noqa: F401
    if HOST in ("gevent", "gevent-after-import"):
        import gevent.monkey

        gevent.monkey.patch_all()

import asyncio
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from scripted_tool import Limits, Pause, RunStore, ScriptedTool, Workspace


def get(n: int):
    time.sleep(0.001)
    return {"n": n}


async def fetch(n: int):
    await asyncio.sleep(0.02)
    return n


async def fetch_within(n: int):
    return (await TOOL.aexecute(f"fetch --n {n}; get --n {n} | jq -c '.n + 0'")).stdout.split()


def get_within(n: int):
    return TOOL.execute(f"fetch --n {n} & wait; get --n {n} | jq '.n + 0' & wait").stdout.split()


def put(n: int):
    return n


def builder():
    tools = ScriptedTool.builder("t").tool(put)
    for function in (get, fetch, fetch_within, get_within):
        tools.tool(function, read_only=True)
    return tools


TOOL = builder().build()


def expect(result, stdout, exit_code=0):
    assert (result.stdout, result.exit_code) == (stdout, exit_code), result.text()


def side_by_side(function, items):
    """As the host would serve several requests."""
    if "gevent" in sys.modules:
        import gevent

        return [each.get() for each in [gevent.spawn(function, item) for item in items]]
    with ThreadPoolExecutor(len(items)) as threads:
        return list(threads.map(function, items))


def check_calls():
    def run(n):
        script = f"get --n {n} > a & fetch --n {n} > b & wait; cat a b; put --n {n}; sleep 0.01"
        expect(TOOL.execute(script), f'{{"n":{n}}}\n{n}\n{n}\n')

    side_by_side(run, range(20))


def check_workers():
    def run(n):
        expect(TOOL.execute(f"jq -n 'last(range(3e4)) + {n}'; sqlite3 :memory: 'select {n}'"), f"{29999 + n}\n{n}\n")

    side_by_side(run, range(3))


def check_deadlines():
    for script in ("jq -n 'last(repeat(1))'", "while :; do :; done", "while :; do fetch --n 1 >/dev/null; done"):
        expect(TOOL.execute(script, limits=Limits(timeout=0.2, max_steps=10**9)), "", 124)


def check_nested_runs():
    expect(TOOL.execute("fetch_within --n 1; get_within --n 2 & wait"), '["1","1"]\n["2","2"]\n')


def check_reading_ahead():
    in_flight, most = set(), []

    async def slow(n: int):
        in_flight.add(n)
        most.append(len(in_flight))
        await asyncio.sleep(0.1)
        in_flight.remove(n)
        return n

    tool = ScriptedTool.builder("t").tool(slow, read_only=True).build()
    expect(tool.execute("for n in {1..8}; do slow --n $n; done | paste -sd+"), "1+2+3+4+5+6+7+8\n")
    assert max(most) > 1


def check_input():
    expect(TOOL.execute("cat", stdin=iter("abc")), "abc")


def check_aexecute():
    expect(asyncio.run(TOOL.aexecute("get --n 1 | jq '.n + 1'; fetch --n 3")), "2\n3\n")


def check_lasting_state():
    with tempfile.TemporaryDirectory() as folder:
        tool = builder().approve(lambda _: Pause("why?")).store(RunStore(f"{folder}/runs.db")).build()
        home = Workspace(storage=folder, id="ann")

        def run(n):
            paused = tool.execute(f"echo {n} >> seen; put --n {n}", run_id=str(n), workspace=home)
            expect(tool.resume(str(n), {paused.pending[0].id: True}, workspace=home), f"{n}\n")

        side_by_side(run, range(4))
        expect(tool.execute("sort seen", workspace=home), "0\n1\n2\n3\n")


def check_mcp():
    from tests.support.mcp_kit import build, demo

    with demo() as server:
        tool = build(server)
        side_by_side(lambda n: expect(tool.execute("wrapped_list"), "[1,2]\n"), range(4))


def check_http():
    from tests.support.holding import holding_api

    with holding_api() as api:
        tool = ScriptedTool.builder("t").tools(api).build()
        side_by_side(lambda _: expect(tool.execute("quick_page | jq .id"), "7\n"), range(4))


def check_code_tools():
    from scripted_tool.sources import deno

    tool = ScriptedTool.builder("t").tools([deno.inline("seven", "export const run = () => 7")]).build()
    expect(tool.execute("seven"), "7\n")


def check_gevent_timeouts():
    """The host's ends the run, wherever that is. A callback's own is its failure."""
    import gevent

    def nap():
        time.sleep(1)

    def impatient():
        with gevent.Timeout(0.01):
            nap()

    tool = builder().tool(nap).tool(impatient).build()
    expect(tool.execute("impatient || echo failed"), "failed\n")
    for script in ("nap", "nap &", "jq -n 'last(repeat(1))'", "while :; do fetch --n 1; done"):
        with gevent.Timeout(0.1, False):
            raise AssertionError(tool.execute(script).text())


def check_fork():
    """As a server does that loads its application first. Neither process may read the other's replies."""
    from tests.support.mcp_kit import about, build, demo

    def use():
        check_calls()
        check_workers()
        check_reading_ahead()
        (pid,) = {about(tool)["pid"] for _ in range(30)}
        return pid

    with demo() as server:
        tool = build(server)
        parents = use()
        if not (child := os.fork()):
            assert use() != parents
            time.sleep(0.5)
            server.close()
            os._exit(0)
        while not (ending := os.waitpid(child, os.WNOHANG))[0]:
            assert about(tool)["pid"] == parents
        assert ending[1] == 0
        assert use() == parents


def check(names):
    for name in names:
        globals()[f"check_{name}"]()


if __name__ == "__main__":
    if HOST == "gevent-unpatched":
        import gevent

        gevent.spawn(check, sys.argv[2:]).get()
    elif HOST in ("trio", "trio-on-a-thread"):
        import anyio

        async def main():
            await anyio.to_thread.run_sync(check, sys.argv[2:]) if HOST != "trio" else check(sys.argv[2:])

        anyio.run(main, backend="trio")
    else:
        check(sys.argv[2:])
