"""gevent, trio and eventlet, a host that has no thread to spare, and Ctrl-C. Each host is a process of its own."""

import pytest

from tests.support.processes import python

slow = pytest.mark.slow
TOOL = "from tests.support.hosted import *\n"


@pytest.mark.posix
@pytest.mark.parametrize(
    "arguments",
    [
        "gevent calls nested_runs gevent_timeouts",
        pytest.param("gevent workers deadlines reading_ahead input aexecute lasting_state mcp http fork", marks=slow),
        pytest.param("gevent code_tools", marks=[slow, pytest.mark.linux]),
        pytest.param("gevent-after-import calls workers deadlines nested_runs lasting_state", marks=slow),
        pytest.param("gevent-unpatched calls workers nested_runs lasting_state", marks=slow),
        pytest.param("trio calls workers nested_runs http", marks=slow),
        pytest.param("trio-on-a-thread calls workers nested_runs aexecute mcp http", marks=slow),
    ],
)
def test_it_works_within(arguments):
    python("-m", "tests.support.hosted", *arguments.split())


@slow
@pytest.mark.posix
@pytest.mark.parametrize(
    ("patch", "advice"),
    [
        ("import eventlet; eventlet.monkey_patch()", "use gevent or threads"),
        ("from gevent import monkey; monkey.patch_all(thread=False)", "left out threading; call monkey.patch_all()"),
        ("from gevent import monkey; monkey.patch_all(select=False)", "left out select; call monkey.patch_all()"),
    ],
)
def test_a_patch_that_would_hang_is_refused(patch, advice):
    code = f"""{patch}
{TOOL}
for options in ({{}}, {{"run_id": "named"}}, {{"run_id": "named"}}):
    try:
        TOOL.execute("fetch --n 1", **options)
    except RuntimeError as error:
        print(error)
"""
    assert python("-c", code).stdout.count(advice) == 3


@slow
@pytest.mark.posix
def test_a_real_thread_under_gevent_is_refused():
    code = f"""import gevent.monkey; gevent.monkey.patch_all()
{TOOL}
try:
    gevent.get_hub().threadpool.apply(TOOL.execute, ["get --n 1 & wait"])
except RuntimeError as error:
    print(error)
"""
    assert "use gevent.spawn" in python("-c", code).stdout


def test_awaiting_under_trio_is_refused_with_what_to_do():
    import trio

    from tests.support.hosted import TOOL

    with pytest.raises(RuntimeError, match=r"trio\.to_thread\.run_sync\(tool\.execute, script\)"):
        trio.run(TOOL.aexecute, "echo 1")


def test_a_failed_thread_start_fails_only_its_own_call():
    code = f"""{TOOL}
import _thread, threading
from unittest.mock import patch
from tests.support.interrupts import comes_true, is_at_rest

refusal = RuntimeError("can't start new thread")
with patch.object(_thread, "start_new_thread", side_effect=refusal):
    for script in ("fetch --n 1", "get --n 1 & wait $!", "jq -n 1", "sqlite3 :memory: 'select 1'", "cat"):
        result = TOOL.execute(script, stdin=iter("abc"))
        assert result.exit_code and not result.error and "cannot start a thread" in result.stderr, result.text()
    (call,) = asyncio.run(TOOL.aexecute("put --n 1")).calls
    assert (call.status, call.effect) == ("error", "none"), call
    expect(TOOL.execute("put --n 1", run_id="named"), "1\\n")
assert comes_true(is_at_rest)
with patch.object(threading.Thread, "start", side_effect=refusal):  # There is room for one of the two.
    expect(TOOL.execute("fetch --n 1; get --n 2 & wait"), '1\\n{{"n":2}}\\n')
check(["calls", "workers", "input"])
"""
    python("-c", code)


@pytest.mark.posix
@pytest.mark.parametrize(
    ("scenario", "points"),
    [
        ("calls", 60),
        pytest.param("around", 300, marks=slow),
        pytest.param("workers", 25, marks=slow),
        pytest.param("workspace", 300, marks=slow),
        pytest.param("store", 300, marks=slow),
        pytest.param("lasting-store", 200, marks=slow),
    ],
)
def test_ctrl_c_at_any_moment_leaves_later_runs_whole(scenario, points):
    python("-m", "tests.support.interrupts", scenario, str(points))
