"""A write that is in flight when the interpreter exits."""

import pytest

from tests.support.processes import python

HOST = """
import asyncio, atexit, threading, time
from scripted_tool import ScriptedTool
from scripted_tool.run import exiting

has_begun = threading.Event()

def blocking(seconds: float = 0.2):
    print("begun")
    has_begun.set()
    time.sleep(seconds)
    print("ended")

async def awaiting():
    print("begun")
    has_begun.set()
    try:
        await asyncio.sleep(0.1)
        await asyncio.to_thread(time.sleep, 0.1)
    except asyncio.CancelledError:
        await asyncio.sleep(0.4)
        print("undone")
        raise
    print("ended")

def until_begun():
    has_begun.wait()

def build(**options):
    tools = ScriptedTool.builder("t").tool(blocking, **options).tool(awaiting, **options)
    return tools.tool(until_begun, read_only=True).build()

def on_a_daemon(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()
    has_begun.wait()

async def left_running(script):
    run = asyncio.create_task(build().aexecute(script))
    await asyncio.to_thread(has_begun.wait)
"""


@pytest.mark.parametrize(
    ("code", "last_words"),
    [
        ("on_a_daemon(build().execute, 'blocking')", "ended"),
        ("on_a_daemon(build().execute, 'awaiting')", "ended"),
        pytest.param("on_a_daemon(asyncio.run, build().aexecute('awaiting'))", "ended", marks=pytest.mark.slow),
        ("asyncio.run(left_running('blocking'))", "ended"),
        pytest.param("build().execute('awaiting & until_begun & wait $!; kill %1')", "undone", marks=pytest.mark.slow),
        (
            "threading.Thread(target=lambda: threading.main_thread().join() or build().execute('blocking')).start()",
            "ended",
        ),
        pytest.param("atexit.register(build().execute, 'blocking')", "ended", marks=pytest.mark.slow),
    ],
)
def test_it_is_seen_through(code, last_words):
    ended = python("-c", HOST + code)
    assert (ended.stdout.split(), ended.stderr) == (["begun", last_words], "")


def test_a_run_that_goes_on_leaves_no_later_write_half_done():
    words = python(
        "-c", HOST + "on_a_daemon(build().execute, 'while :; do blocking --seconds 0.05; done')"
    ).stdout.split()
    assert words == ["begun", "ended"] * max(1, len(words) // 2)


def test_once_it_is_too_late_only_exit_handlers_write():
    code = """
def write():
    print(build().execute("blocking --seconds 0").stderr)

def last_handler():
    is_late.set()
    daemon.join()
    write()

is_late = threading.Event()
daemon = threading.Thread(target=lambda: is_late.wait() and write(), daemon=True)
daemon.start()
atexit.register(last_handler)
write()
"""
    before, _, after = python("-c", HOST + code).stdout.partition("the host is exiting; the call was not made")
    assert (before.count("ended"), after.split()) == (1, ["begun", "ended"])


def test_a_read_is_not_waited_for():
    ended = python("-c", HOST + "on_a_daemon(build(read_only=True).execute, 'blocking --seconds 600')")
    assert (ended.stdout, ended.stderr) == ("begun\n", "")


def test_a_hung_write_is_given_up_with_a_warning():
    code = """
import logging; logging.basicConfig()
exiting._LONGEST_WAIT_SECONDS = 0.1
on_a_daemon(build().execute, 'blocking --seconds 600')
"""
    assert python("-c", HOST + code).stderr.count("1 write(s) still in flight") == 1
