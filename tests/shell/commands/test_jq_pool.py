"""The life and death of jq's workers, and how runs share them."""

import asyncio
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from shell import Limits, Shell
from shell.commands.jq import pool
from shell.commands.workers import pool as sharing
from shell.errors import SIGKILL
from tests.support.processes import eventually, is_alive, is_spinning, start_host, workers

ENDLESS = "jq -n 'last(repeat(1))'"


@pytest.fixture
def one_worker(monkeypatch):
    pool.pool.close()
    monkeypatch.setattr(pool, "pool", sharing.Pool(1, pool.JQ))
    yield
    pool.pool.close()


def run(script, **limits):
    return Shell().run(script, limits=Limits(**limits))


@pytest.mark.linux
def test_a_worker_is_confined(one_worker):
    assert run("jq -n 1").stdout == "1\n"
    (pid,) = workers()
    limits = {line[:25].strip(): line[25:].split()[0] for line in Path(f"/proc/{pid}/limits").read_text().splitlines()}
    variables = Path(f"/proc/{pid}/environ").read_text().split("\0")[:-1]
    assert {each.partition("=")[0] for each in variables} == {"LIFELINE", "MIMALLOC_ARENA_RESERVE"}
    assert limits["Max core file size"] == "0"
    assert int(limits["Max address space"]) <= 1.25 * 1024**3
    assert os.getpgid(pid) == pid


@pytest.mark.linux
def test_the_deadline_kills_the_worker(one_worker):
    run("jq -n 1")
    (pid,) = workers()
    result = run(f"echo before; {ENDLESS}", timeout=0.2)
    assert (result.stdout, result.error.kind) == ("before\n", "timeout")
    eventually(lambda: not is_alive(pid))
    assert run("jq -n 2").stdout == "2\n"


def test_a_killed_job_frees_its_worker(one_worker):
    result = run(f"timeout 0.1 {ENDLESS}; echo $?; {ENDLESS} & sleep 0.1; kill $!; wait $!; echo $?; jq -n 1")
    assert result.stdout == "124\n143\n1\n"


@pytest.mark.linux
def test_cancelling_kills_the_worker(one_worker):
    async def main():
        running, queued = (asyncio.create_task(Shell().arun(ENDLESS)) for _ in range(2))
        await asyncio.sleep(0.2)
        queued.cancel()
        running.cancel()
        return await asyncio.gather(running, queued, return_exceptions=True)

    assert [type(ending) for ending in asyncio.run(main())] == [asyncio.CancelledError] * 2
    eventually(lambda: not workers())
    assert run("jq -n 1").stdout == "1\n"


@pytest.mark.bounded_worker
def test_running_out_of_memory_ends_the_run(one_worker):
    result = run("""echo before; jq -n '[range(9) | "x" * (2e8 + .)] | length' || echo caught""")
    assert (result.stdout, result.error.kind) == ("before\n", "limit")
    assert run("jq -n 1").stdout == "1\n"


@pytest.mark.linux
def test_a_crash_fails_one_command(one_worker):
    with ThreadPoolExecutor() as threads:
        future = threads.submit(run, f"{ENDLESS}; echo $?; jq -n 1")
        (pid,) = eventually(workers)
        eventually(lambda: is_spinning(pid))
        os.kill(pid, signal.SIGSEGV)
    assert future.result().stdout == "139\n1\n"
    assert "jq crashed: stack overflow" in future.result().stderr


@pytest.mark.linux
def test_a_worker_that_died_while_idle_is_replaced(one_worker):
    run("jq -n 1")
    (pid,) = workers()
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: not is_alive(pid))
    assert run("jq -n 2").stdout == "2\n"


def test_a_paused_job_outlives_its_worker(one_worker):
    reader = f"read -r first; timeout 0.1 {ENDLESS}; {{ echo $first; cat; }} | md5sum"
    result = run(f"jq -n 'range(200000)' | {{ {reader}; }}; seq 0 199999 | md5sum")
    from_jq, from_seq = result.stdout.splitlines()
    assert from_jq == from_seq


def test_a_job_that_starts_over_sees_the_same_time_zone_and_variables(one_worker):
    program = '[now, (now | localtime, strflocaltime("%c %Z")), $ENV.X] as $seen | range(10000) | $seen'
    reader = f'read -r first; timeout 0.1 {ENDLESS}; sleep 0.01; {{ echo "$first"; cat; }} | uniq -c'
    result = run(f"TZ=JST-9 X=$RANDOM jq -nc '{program}' | {{ {reader}; }}")
    (line,) = result.stdout.splitlines()
    assert line.split()[0] == "10000" and "JST" in line


@pytest.mark.linux
def test_one_worker_serves_a_whole_pipeline(one_worker):
    chain = "jq -n 'range(100000)' | jq '. + 1' | jq '. + 1' | jq -n '[inputs] | add'"
    loop = """jq -n 'range(30) | "x" * 50000' | while read -r row; do jq length <<< "$row"; done | jq -s add"""
    assert run(f"{chain}; {loop}").stdout == f"{sum(range(2, 100002))}\n1500000\n"
    assert len(workers()) == 1


def test_an_endless_job_gives_way(one_worker):
    result = run(f"{ENDLESS} & sleep 0.1; for n in 1 2 3; do jq -n $n; done; kill $!", timeout=20)
    assert (result.stdout, result.error) == ("1\n2\n3\n", None)


def test_a_long_job_that_gave_way_still_finishes(one_worker, monkeypatch):
    monkeypatch.setattr(sharing, "_FIRST_TURN_SECONDS", 0.01)
    result = run("jq -n 'last(range(3e6)) | 2' & sleep 0.05; jq -n 1; wait")
    assert result.stdout == "1\n2\n"


def test_a_blocked_event_loop_holds_no_worker(one_worker):
    async def main():
        slow = asyncio.create_task(Shell().arun("jq -n 'last(range(6e5)) | 1'"))
        await asyncio.sleep(0.02)
        return run("jq -n 2", timeout=10).stdout, (await slow).stdout

    assert asyncio.run(main()) == ("2\n", "1\n")


@pytest.mark.linux
def test_threads_and_tasks_share_the_pool():
    def script(n):
        return f"export N={n}; echo {n} | jq -c --argjson n {n} '[., $n, (env.N | tonumber)]' | jq add"

    async def many():
        return await asyncio.gather(*(Shell().arun(script(n)) for n in range(1000)))

    with ThreadPoolExecutor(32) as threads:
        from_threads = threads.map(run, map(script, range(320)))
        from_tasks = asyncio.run(many())
    assert [result.stdout for result in from_tasks] == [f"{3 * n}\n" for n in range(1000)]
    assert [result.stdout for result in from_threads] == [f"{3 * n}\n" for n in range(320)]
    assert len(workers()) <= pool.pool.size


@pytest.mark.linux
def test_a_workers_memory_is_flat(one_worker):
    def resident_after(turns):
        script = """big=$(jq -nc '[range(2000) | tostring]'); for ((n = 0; n < TURNS; n++)); do
            jq --argjson a "$big" 'input_filename, $a[0], (try error catch 1), error' <<< "$big"
            jq -s . <<< "$big oops"; jq 'halt_error' <<< "$big"; jq --argjson a "$big" --argjson b x .
            jq -n --argjson a "$big" 'repeat($a)' | head -1
        done > /dev/null 2>&1"""
        assert run(script.replace("TURNS", str(turns))).error is None
        (pid,) = workers()
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    warm = resident_after(10)
    assert resident_after(60) - warm < 3_000_000


@pytest.mark.parametrize(("number", "setup"), [(SIGKILL, ""), (signal.SIGINT, ""), (SIGKILL, "import os; os.close(0)")])
@pytest.mark.linux
def test_a_spinning_worker_ends_with_its_host(number, setup):
    with start_host(f"{setup}\ntry: Shell().run({ENDLESS!r})\nexcept KeyboardInterrupt: pass") as host:
        (pid,) = eventually(lambda: workers(host.pid))
        eventually(lambda: is_spinning(pid))
        os.killpg(host.pid, number)
        assert host.communicate() == ("", "")
    eventually(lambda: not is_alive(pid))


@pytest.mark.posix
def test_a_forked_host_has_workers_of_its_own():
    code = """
import os, warnings
warnings.simplefilter("ignore", DeprecationWarning)
def count(word):
    return Shell().run(f"for n in {{1..200}}; do jq -nr --arg w {word} '$w'; done").stdout.count(word)
count("first")
child = os.fork()
print(count("parent" if child else "child"), flush=True)
if child:
    os.waitpid(child, 0)
    print(count("after"))
"""
    with start_host(code) as host:
        output, errors = host.communicate()
    assert (output.replace("\n", ""), errors) == ("200" * 3, "")
