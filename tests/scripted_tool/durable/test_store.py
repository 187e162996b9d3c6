"""One suite over the three stores, and then what is particular to each."""

import gc
import os
import signal
import sqlite3
import subprocess
import sys
import time
import traceback
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta

import pytest

from scripted_tool import (
    PendingCall,
    RunBusy,
    RunNotFound,
    RunStore,
    ScriptedTool,
    ScriptResult,
    StoreError,
    ToolCall,
    ToolDef,
)
from scripted_tool.durable import store as store_module
from scripted_tool.durable.store import RunKey
from tests.support import postgres

KEY = RunKey("shop", None, "ann", "r1")
REFUND = ToolCall("refund", {"amount": 5}, 1, status="ok", output="done", id="c1", effect="done")
WAITING = PendingCall("c2", "approval", "refund", {"amount": 500}, None, 2, "large", datetime(2027, 1, 1, tzinfo=UTC))
PAUSED = ScriptResult("so far\n", "", 75, calls=[REFUND], run_id="r1", pending=[WAITING])
ENDED = ScriptResult("all\n", "", 0, calls=[REFUND], run_id="r1")
DAY = 86_400
POSTGRES = pytest.param("postgres", marks=[pytest.mark.service, pytest.mark.slow])
lasting = pytest.mark.parametrize("location", ["sqlite", POSTGRES], indirect=True)
only_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)
only_postgres = pytest.mark.parametrize("location", [POSTGRES], indirect=True)


@pytest.fixture(params=["memory", "sqlite", POSTGRES])
def location(request, tmp_path):
    if request.param == "postgres":
        return postgres.new_database()
    return str(tmp_path / "runs.db") if request.param == "sqlite" else None


@pytest.fixture
def store(location):
    with RunStore(location) as store:
        yield store


@pytest.fixture
def other(location, store):
    """A second store on the same data, where there can be one."""
    with RunStore(location) as other:
        yield other if location else store


@pytest.fixture
def skip_days(monkeypatch):
    def skip(days):
        earlier = store_module.system_time
        monkeypatch.setattr(store_module, "system_time", lambda: earlier() + days * DAY)

    return skip


@contextmanager
def claimed(store, key=KEY, script="script"):
    lease = store.claim(key, script)
    try:
        yield lease
    finally:
        lease.release()


def pause(store, key=KEY):
    with claimed(store, key) as lease:
        lease.pause(b"journal", PAUSED)


def end(store, key=KEY, result=ENDED, script="script"):
    with claimed(store, key, script) as lease:
        lease.end(result)


def numbered(number):
    return KEY._replace(run_id=str(number))


def query(location, sql):
    if location.startswith("postgresql:"):
        return postgres.query(location, sql)
    with closing(sqlite3.connect(location, isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


@contextmanager
def process(location, code, before=""):
    """Another program, in which `store` is open."""
    start = f"from scripted_tool.durable.store import *\nimport os, sys\n{before}\nKEY = {KEY!r}"
    command = [sys.executable, "-uc", f"{start}\nstore = RunStore(sys.argv[1])\n{code}", location]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        try:
            yield child
        finally:
            child.kill()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_run_from_start_to_end(store, other):
    with claimed(store) as lease:
        assert (lease.state, lease.segments, lease.result) == ("new", [], None)
        lease.append(b"\0one")
        run = other.get("r1")
        assert (run.state, run.is_live, run.result, run.pending) == ("running", True, None, [])
        lease.pause(b"two", PAUSED)
    [run] = other.runs("paused")
    assert (run.name, run.owner, run.workspace, run.script, run.is_live) == ("shop", "ann", None, "script", False)
    assert run.pending == [WAITING]
    assert round((run.expires - run.updated).total_seconds()) == 7 * DAY
    with claimed(other, script=None) as lease:
        assert (lease.script, lease.state, lease.result) == ("script", "paused", PAUSED)
        assert lease.segments == [b"\0one", b"two"]
        lease.end(ENDED)
        with claimed(store) as again:  # An ended run is never busy.
            assert (again.state, again.result) == ("ended", ENDED)
            with pytest.raises(StoreError):
                again.append(b"more")
    assert store._backend.segments(KEY) == []
    assert store.get("r1").created == run.created


def test_a_run_is_found_only_under_its_whole_key(store):
    odd = ["", "null", "None", "a\0b", "\udc80", "'; --", "%s ?", os.urandom(5000).hex()]
    keys = [KEY, KEY._replace(owner=None), *(KEY._replace(**{name: text}) for name in KEY._fields for text in odd)]
    for key in keys:
        with pytest.raises(RunNotFound):
            store.claim(key, None)
        end(store, key, script="".join(odd))
    assert [(run.name, run.workspace, run.owner, run.run_id) for run in store.runs()] == keys
    assert {store.get(**key._asdict()).script for key in keys} == {"".join(odd)}


def test_filters_and_deletion(store):
    pause(store)
    end(store, KEY._replace(owner=None))
    end(store, KEY._replace(owner=7, workspace="w"))
    assert [run.owner for run in store.runs("ended")] == [None, "7"]
    assert [run.owner for run in store.runs(workspace=None)] == ["ann", None]
    assert (store.get("r1", owner=7).workspace, store.get("r1", name="other")) == ("w", None)
    for method in store.get, store.delete:
        with pytest.raises(ValueError, match="3 runs have the id 'r1'"):
            method("r1")
    with pytest.raises(ValueError, match="running, paused or ended"):
        store.runs("waiting")
    assert [store.delete("r1", owner="ann") for _ in range(2)] == [True, False]
    with claimed(store, script="another") as lease:
        lease.append(b"fresh")
    with claimed(store, script=None) as lease:
        assert lease.segments == [b"fresh"]


@pytest.mark.parametrize("finish", [pause, end])
def test_another_script_is_refused(store, finish):
    finish(store)
    with pytest.raises(ValueError, match="another script"):
        store.claim(KEY, "another")
    store.claim(KEY, "script").release()


def test_a_live_run_is_busy_even_before_it_is_written(store, other):
    with claimed(store) as lease:
        for _ in range(2):
            for each, script in (store, "script"), (other, "script"), (other, None):
                with pytest.raises(RunBusy):
                    each.claim(KEY, script)
            lease.append(b"one")
        with pytest.raises(RunBusy):
            other.delete("r1")
    with pytest.raises(StoreError):
        lease.append(b"late")
    assert other.delete("r1")


def test_racing_threads_take_turns(store, other):
    def add_one(each):
        while True:
            with suppress(RunBusy), claimed(each) as lease:
                return lease.append(b"%d" % len(lease.segments))
            time.sleep(0.001)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add_one, [store, other] * 12))
    with claimed(store) as lease:
        assert lease.segments == [b"%d" % number for number in range(24)]


def test_a_pause_expires_and_then_its_result(store, other, skip_days):
    pause(store)
    skip_days(6.9)
    assert other.get("r1").state == "paused"
    skip_days(0.2)
    with claimed(other) as lease:
        result = lease.result
    assert (lease.state, result.error.kind, result.exit_code) == ("ended", "expired", 69)
    assert (result.stdout, result.calls, result.pending, result.paused) == ("so far\n", [REFUND], [], False)
    assert store._backend.segments(KEY) == []
    skip_days(7)
    assert other.get("r1") is None


def test_a_live_run_does_not_expire(store, other, skip_days):
    with claimed(store) as lease:
        lease.append(b"one")
        skip_days(30)
        assert [run.state for run in other.runs()] == ["running"]
        lease.end(ENDED)


def test_claims_clear_away_runs_that_nobody_asks_for(store, skip_days):
    for number in range(30):
        (end if number % 6 == 0 else pause)(store, numbered(number))
    skip_days(15)
    for _ in range(2):
        store.claim(KEY, "script").release()
    assert store._backend.find({}) == []


def test_a_closed_store_refuses(store):
    with claimed(store) as lease:
        store.close()
        for use in lambda: lease.append(b"one"), store.runs, lambda: store.get("r1"), lambda: pause(store):
            with pytest.raises(StoreError, match="closed"):
                use()


@pytest.mark.parametrize(
    "arguments",
    [
        *(
            {"location": text}
            for text in ("", ":memory:", "sqlite:///a.db", "mysql://u:hunter2@/d", "password=hunter2")
        ),
        *({"location": f"postgresql://u:{text}@/d"} for text in ("x@hunter2", "hunter2/x", "hunter2%zz")),
        *({"pause_ttl": -1}, {"result_ttl": "7d"}, {"result_ttl": float("nan")}, {"max_journal": 0}),
    ],
)
def test_bad_arguments_are_refused_without_showing_a_password(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError) as caught:
        RunStore(**arguments)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    assert os.listdir() == []


def test_memory_needs_no_driver():
    code = "import sys, scripted_tool; scripted_tool.RunStore().runs(); print({'sqlite3', 'psycopg'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


# Lasting stores


@lasting
def test_a_run_keeps_the_times_of_the_store_that_wrote_it(location, store, skip_days):
    with RunStore(location, pause_ttl=timedelta(days=20), result_ttl=float("inf")) as patient:
        pause(patient)
    skip_days(19)
    assert store.get("r1").state == "paused"
    skip_days(1000)
    assert store.get("r1").result.error.kind == "expired"


@lasting
@pytest.mark.posix
def test_a_killed_owners_run_is_free_at_once_though_its_fork_lives(location, store):
    code = """
lease = store.claim(KEY, "script")
lease.append(b"one")
if os.fork() == 0:
    print("ready")
input()
"""
    with process(location, code) as child:
        assert child.stdout.readline() == "ready\n"
        with pytest.raises(RunBusy):
            store.claim(KEY, None)
        child.kill()
        child.wait()
        with claimed(store, script=None) as lease:
            assert (lease.state, lease.segments) == ("running", [b"one"])
        child.stdin.write("\n")


@lasting
@pytest.mark.slow
def test_a_fork_has_the_store_but_not_the_leases(location, store):
    code = """
lease = store.claim(KEY, "script")
lease.append(b"before")
if os.fork() == 0:
    for use in lambda: lease.append(b"child"), lambda: (lease.release(), store.claim(KEY, None)):
        try:
            use()
        except (StoreError, RunBusy) as error:
            print(type(error).__name__)
    store.claim(KEY._replace(run_id="child"), "script").append(b"own")
    sys.exit(store.close())
os.wait()
lease.append(b"after")
"""
    with process(location, code) as child:
        assert child.stdout.read().split() == ["StoreError", "RunBusy"]
        assert child.wait() == 0
    with claimed(store) as lease, claimed(store, numbered("child")) as own:
        assert (lease.segments, own.segments) == ([b"before", b"after"], [b"own"])


@lasting
@pytest.mark.slow
def test_processes_that_race_from_the_start_and_are_killed_lose_no_commit(location):
    code = """
import time
while True:
    time.sleep(0.002)
    try:
        lease = store.claim(KEY, "script")
    except RunBusy:
        continue
    lease.append(b"%d" % len(lease.segments))
    print(len(lease.segments))
    lease.release()
"""
    acknowledged = []

    def watch(count):
        with process(location, code) as child:
            lines = [child.stdout.readline() for _ in range(count)]
            child.kill()
            acknowledged.extend(map(int, lines + child.stdout.read().split()))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(watch, range(10, 50, 10)))
    with RunStore(location) as store, claimed(store) as lease:
        assert lease.segments == [b"%d" % number for number in range(len(lease.segments))]
    assert len(set(acknowledged)) == len(acknowledged) >= 100
    assert max(acknowledged) < len(lease.segments)


@lasting
def test_an_expired_crash_keeps_its_writes_and_repeats_none(location, store, skip_days):
    script = "refund --amount 1; refund --amount 2; refund --amount 3"
    code = f"""
from scripted_tool import ScriptedTool
def refund(amount: int):
    return "refunded" if amount == 1 else os.kill(os.getpid(), 9)
ScriptedTool.builder("shop").tool(refund).store(store).build().execute({script!r}, run_id="r1")
"""
    with process(location, code) as child:
        assert child.wait() == (9 if sys.platform == "win32" else -9)
    wait_until(lambda: not store.get("r1").is_live)
    skip_days(8)
    sent = []

    def refund(amount: int):
        sent.append(amount)

    result = ScriptedTool.builder("shop").tool(refund).store(store).build().execute(script, run_id="r1")
    assert (result.error.kind, sent) == ("expired", [])
    assert [(call.params, call.status, call.effect, call.output.strip()) for call in result.calls] == [
        ({"amount": 1}, "ok", "done", "refunded"),
        ({"amount": 2}, "unknown", "unknown", ""),
    ]


@lasting
@pytest.mark.parametrize("is_deleted", [False, True])
def test_an_owner_that_lost_its_lock_cannot_write(store, other, is_deleted):
    with claimed(store) as stale:
        stale.append(b"one")
        store._backend.unlock(KEY)
        if is_deleted:
            other.delete("r1")
            pause(other)
        with claimed(other) as lease:
            for use in lambda: stale.append(b"stale"), lambda: stale.pause(b"stale", PAUSED), lambda: stale.end(ENDED):
                with pytest.raises(StoreError):
                    use()
            lease.append(b"two")
    assert store._backend.segments(KEY) == [b"journal" if is_deleted else b"one", b"two"]


@lasting
def test_nor_can_it_make_a_runs_first_commit(store, other):
    with claimed(store) as stale:
        store._backend.unlock(KEY)
        with claimed(other) as lease:
            with pytest.raises(StoreError, match="passed to another"):
                stale.append(b"stale")
            lease.append(b"one")


@lasting
def test_after_a_failed_commit_a_run_can_only_end(location, store):
    with claimed(store) as lease:
        lease.append(b"one")
        query(location, "ALTER TABLE scripted_tool_segments RENAME TO aside")
        with pytest.raises(StoreError, match="scripted_tool_segments"):
            lease.pause(b"lost", PAUSED)
        query(location, "ALTER TABLE aside RENAME TO scripted_tool_segments")
        assert store.get("r1").state == "running"
        with pytest.raises(StoreError, match="could not be stored"):
            lease.append(b"after a gap")
        lease.end(ENDED)


@lasting
def test_an_unreadable_run_harms_no_other_and_can_be_deleted(location, store, skip_days):
    with claimed(store) as lease:
        lease.append(b"not a segment")
    pause(store, numbered(2))
    skip_days(8)
    assert {run.run_id: run.state for run in store.runs()} == {"r1": "running", "2": "ended"}
    assert store.delete("r1")
    query(location, "UPDATE scripted_tool_runs SET result = script")
    with pytest.raises(StoreError, match="cannot be read"):
        store.claim(numbered(2), None)


@lasting
@pytest.mark.linux
def test_many_live_runs_share_a_few_connections(store):
    descriptors = len(os.listdir("/proc/self/fd"))
    leases = [store.claim(numbered(number), "script") for number in range(300)]
    assert len(os.listdir("/proc/self/fd")) <= descriptors + 3
    for lease in leases:
        lease.release()


VERSION_1 = """
CREATE TABLE scripted_tool_schema (version INTEGER NOT NULL);
CREATE TABLE scripted_tool_runs (
    id TEXT PRIMARY KEY, name TEXT NOT NULL, workspace TEXT NOT NULL, owner TEXT NOT NULL, run_id TEXT NOT NULL,
    state TEXT NOT NULL, epoch BIGINT NOT NULL, created DOUBLE PRECISION NOT NULL, updated DOUBLE PRECISION NOT NULL,
    expires DOUBLE PRECISION NOT NULL, result_ttl DOUBLE PRECISION NOT NULL, script BLOB NOT NULL, result BLOB
);
CREATE TABLE scripted_tool_segments (
    run TEXT NOT NULL REFERENCES scripted_tool_runs ON DELETE CASCADE, number INTEGER NOT NULL, data BLOB NOT NULL,
    PRIMARY KEY (run, number)
);
INSERT INTO scripted_tool_schema VALUES (1);
INSERT INTO scripted_tool_runs VALUES (
    '37c40e4bdaad0d475a40a78ea4f384a7', '"shop"', 'null', '"ann"', '"r1"', 'paused', 5, 1e9, 1e9, 1e10, 604800,
    x'736372697074', x'{result}'
);
INSERT INTO scripted_tool_segments VALUES ('37c40e4bdaad0d475a40a78ea4f384a7', 1, x'6f6e65')
"""
RESULT_1 = (
    "78018d51d16ac42010fc95b2af4d8b095c0ffc8ebeb54758747395331a563d528efc7b57a54f7d294808e3cccecef8803b717231801e0748"
    "d9c69241438a4f0bf267808611b360f24fbbcbb38996409f4f03d8c2989b56bdaa010c7a9f407f3c20e02a14605a4ab0a2db907195ab07e0"
    "1a4b1087d3318077415862cb84768ec17f835ed027aaa6988b0820de442e3b6d6d2d1b45f1c79776435bdf2314ef0770569466ac0b2f0b99"
    "1aa8298f8b20cc51d27462a63dcfdead4e28e39b5212827632a50e9beb944e0b31530d26722efd02b88edf285817ae2d73379d04bd3909ad"
    "01b78de31dbd20ffe843296944fa77f212ddb5d733b57a527d20f0c8d79a3fb9606abf939ace2f6a94f3ae946ee7b97d85b344a64424b2df"
    "4acd17add8871f97e307028da0c6"
)


@lasting
def test_version_1_still_opens(location):
    dump = VERSION_1.format(result=RESULT_1)
    if location.startswith("postgresql:"):
        dump = dump.replace("BLOB", "BYTEA").replace("x'", "'\\x")
    for statement in dump.split(";"):
        query(location, statement)
    with RunStore(location) as store, claimed(store) as lease:
        assert (lease.state, lease.segments, lease.result) == ("paused", [b"one"], PAUSED)
        lease.end(ENDED)
        assert store.get("r1", owner="ann", workspace=None).result == ENDED


@lasting
def test_a_later_version_is_refused_untouched(location, tmp_path):
    query(location, "CREATE TABLE scripted_tool_schema AS SELECT 2 AS version")
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(StoreError, match="version 2, not 1; upgrade"):
        RunStore(location)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files
    with pytest.raises(Exception, match="scripted_tool_runs"):
        query(location, "SELECT * FROM scripted_tool_runs")


# SQLite


@pytest.mark.parametrize("is_touched", [False, True])
@pytest.mark.posix
def test_files_are_private(tmp_path, is_touched):
    if is_touched:
        (tmp_path / "a?#.db").touch(0o644)
    with RunStore(tmp_path / "a?#.db") as store:
        pause(store)
        modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    assert modes == {f"a?#.db{suffix}": 0o600 for suffix in ("", "-wal", "-shm", "-locks")}


@only_sqlite
@pytest.mark.posix
def test_deleted_data_leaves_the_files(store, tmp_path, skip_days):
    def is_on_disk(text):
        return subprocess.run(["grep", "-rq", text, tmp_path]).returncode == 0  # Closing them here would drop locks.

    for forget in lambda: store.delete("r1"), lambda: (skip_days(8), store.runs()):
        with claimed(store, script="secret-script") as lease:
            lease.append(b"secret-journal" * 2000)
            assert is_on_disk("secret-journal")
            lease.end(ENDED)
        wait_until(lambda: not is_on_disk("secret-journal"))
        assert is_on_disk("secret-script")
        forget()
        wait_until(lambda: not is_on_disk("secret-script"))


@only_sqlite
@pytest.mark.posix
def test_a_link_leads_to_the_same_locks(location, store, tmp_path):
    (tmp_path / "link").symlink_to(location)
    with claimed(store), RunStore(tmp_path / "link") as linked, pytest.raises(RunBusy):
        linked.claim(KEY, "script")


def test_other_files_are_refused_untouched(tmp_path):
    (tmp_path / "notes").write_text("some notes\n" * 50)
    query(str(tmp_path / "app.db"), "CREATE TABLE users (name)")
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for name, reason in ("notes", "not a database"), ("app.db", "another program's"), (".", "unable to open"):
        with pytest.raises(StoreError, match=reason):
            RunStore(tmp_path / name)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files


FREEZABLE = """
lease = store.claim(KEY, "script")
lease.append(b"one")
print("ready")
input()
try:
    lease.append(b"woke")
    print("wrote")
except StoreError as error:
    print(error)
"""


@only_sqlite
@pytest.mark.slow
def test_a_frozen_owner_keeps_its_run_and_holds_up_no_other(location, store):
    with process(location, FREEZABLE) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGSTOP)
        with pytest.raises(RunBusy):
            store.claim(KEY, None)
        end(store, numbered(2))
        child.send_signal(signal.SIGCONT)
        assert child.communicate("\n")[0] == "wrote\n"


# PostgreSQL


@only_postgres
def test_a_slow_owner_keeps_its_run_and_a_frozen_one_loses_it(location, store):
    impatient = "from scripted_tool.durable import postgres; postgres._SILENCE_SECONDS = 3"
    with process(location, FREEZABLE, impatient) as child:
        child.stdout.readline()
        time.sleep(4.5)
        assert store.get("r1").is_live
        child.send_signal(signal.SIGSTOP)
        wait_until(lambda: not store.get("r1").is_live)
        with claimed(store) as lease:
            assert lease.segments == [b"one"]
        child.send_signal(signal.SIGCONT)
        assert "passed to another process" in child.communicate("\n")[0]


@only_postgres
def test_runs_outlast_a_crash_of_the_server(location):
    with RunStore(f"{location}&options=-csynchronous_commit%3Doff") as store, RunStore(location) as other:
        with claimed(store) as lease:
            lease.append(b"one")
            postgres.server().crash_and_restart()
            lease.append(b"two")
            with pytest.raises(RunBusy):
                other.claim(KEY, None)
        with claimed(other) as lease:
            assert lease.segments == [b"one", b"two"]


@only_postgres
def test_stores_in_two_schemas_do_not_meet(location, store):
    query(location, "CREATE SCHEMA staging")
    with RunStore(f"{location}&options=-csearch_path%3Dstaging") as staging, claimed(store):
        end(staging)
    assert store.runs() == []


@only_postgres
def test_a_password_never_shows(location):
    url = location.replace("postgres@", "postgres:hunter2@")
    with RunStore(url) as store:
        assert "test_" in repr(store)
        assert "hunter2" not in repr(store)
    with pytest.raises(StoreError, match="does not exist") as caught:
        RunStore(url.replace("/test_", "/missing_"))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


# Memory


def bulky(calls):
    return ScriptResult(os.urandom(5000).hex(), "", 0, calls=calls)


def test_memory_drops_the_bulk_of_old_results_but_remembers_their_writes():
    store = RunStore(max_memory=400_000)
    pause(store)
    for number in range(60):
        end(store, numbered(number), bulky([REFUND]))
    assert store.get("r1").result == PAUSED
    assert store.get("59").result.success
    with claimed(store, numbered(0)) as lease:
        result = lease.result
    assert (lease.state, result.stdout, result.exit_code, result.error.kind) == ("ended", "", 69, "expired")
    assert [(call.id, call.effect) for call in result.calls] == [("c1", "done")]
    with pytest.raises(ValueError, match="another script"):
        store.claim(numbered(0), "another")


def test_memory_stays_within_its_bound_and_forgets_writes_last():
    store = RunStore(max_memory=400_000)
    end(store)
    tracemalloc.start()
    try:
        for number in range(400):
            end(store, numbered(number), bulky([]))
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 400_000
    finally:
        tracemalloc.stop()
    assert (store.get("0"), store.get("r1").state) == (None, "ended")
    for number in range(400, 700):
        end(store, numbered(number))
    assert store.get("r1") is None


def test_memory_refuses_a_new_run_sooner_than_forget_an_id_that_wrote(skip_days):
    made, store = [], RunStore(max_memory=12_000)
    tool = ScriptedTool.builder("t").tool(ToolDef("write", ""), made.append).store(store).build()
    with pytest.raises(StoreError, match="max_memory"):
        for number in range(300):
            tool.execute("write", run_id=str(number))
    assert len(made) == number > 150 and store.get("0") is None
    assert {tool.execute("write", run_id=str(each)).error.kind for each in range(number - 5)} == {"expired"}
    assert len(made) == number
    skip_days(8)
    assert tool.execute("write", run_id="0").success and tool.execute("write", run_id="new").success


def test_a_spent_id_is_free_as_soon_as_its_time_is_up(skip_days):
    store = RunStore(max_memory=1000, result_ttl=10)
    end(store)
    with claimed(store) as lease:
        assert lease.result.error.kind == "expired"
    skip_days(20 / DAY)
    with claimed(store) as lease:
        assert lease.state == "new"


def test_memory_refuses_a_new_pause_sooner_than_drop_an_old_one():
    store = RunStore(max_memory=100_000)
    with pytest.raises(StoreError, match="max_memory"):
        for number in range(100):
            pause(store, numbered(number))
    assert len(store.runs("paused")) == number
    pause(store, numbered(1))
    store.delete("0")
    store.delete("1")
    pause(store, numbered(number + 1))
