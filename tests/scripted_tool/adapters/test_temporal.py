"""Runs as workflows, on a real Temporal server and a real PostgreSQL."""

import asyncio
import re
import subprocess
import sys
from contextlib import asynccontextmanager
from functools import wraps

import pytest
from temporalio.client import Client, WorkflowFailureError
from temporalio.exceptions import CancelledError

from scripted_tool import Done, RunStore, ScriptedTool
from scripted_tool.adapters.temporal import ScriptRun, ScriptWorkflow, as_activity
from scripted_tool.durable.store import RunKey
from tests.support import temporal
from tests.support.paths import ROOT
from tests.support.postgres import new_database
from tests.support.temporal_parent import Parent


@pytest.fixture(scope="module")
def address():
    with temporal.dev_server() as address:
        yield address


class Bank:
    def __init__(self, address, folder):
        self.address, self.queue, self.url, self.path = address, folder.name, new_database(), folder / "ledger"
        self.path.touch()

    def ledger(self):
        return self.path.read_text().replace("secret-ada ", "").splitlines()

    @asynccontextmanager
    async def working(self, *workflows, **settings):
        with RunStore(self.url, **settings) as store:
            async with temporal.worker(self.client, self.queue, temporal.build(store, self.path), *workflows):
                yield store

    async def start(self, script, id="", **fields):
        run = ScriptRun(script, **{"owner": "ada", "heartbeat_seconds": 2} | fields)
        return await self.client.start_workflow(ScriptWorkflow.run, run, id=self.queue + id, task_queue=self.queue)


def on_servers(test):
    @pytest.mark.service
    @pytest.mark.slow
    @wraps(test)
    def run(address, tmp_path):
        async def main(bank):
            bank.client = await Client.connect(address)
            await asyncio.wait_for(test(bank), 180)

        asyncio.run(main(Bank(address, tmp_path)))

    del run.__wrapped__
    return run


async def until(condition):
    while not condition():
        await asyncio.sleep(0.02)


async def status_when(handle, condition=lambda status: status.state == "paused"):
    while not condition(status := await handle.query(ScriptWorkflow.status)):
        await asyncio.sleep(0.02)
    return status


async def has_been_retried(handle):
    while not any(
        each.HasField("last_failure") for each in (await handle.describe()).raw_description.pending_activities
    ):
        await asyncio.sleep(0.02)


@on_servers
async def test_a_killed_workers_run_is_finished_by_another(bank):
    command = [sys.executable, "-m", "tests.support.temporal", bank.address, bank.queue, bank.url, bank.path]
    with subprocess.Popen(command, cwd=ROOT) as first:
        try:
            handle = await bank.start("pay --amount 1; hang; pay --amount 2")
            await until(lambda: "hanging" in bank.ledger())
        finally:
            first.kill()
    async with bank.working():
        (doubt,) = (await status_when(handle)).pending
        assert (doubt["kind"], doubt["name"]) == ("doubt", "hang")
        await handle.signal(ScriptWorkflow.answer, {doubt["id"]: Done("it went through")})
        result = await handle.result()
    assert (result.exit_code, result.stdout) == (0, "secret-ada paid 1\nit went through\nsecret-ada paid 2\n")
    assert bank.ledger() == ["paid 1", "hanging", "paid 2"]


@on_servers
async def test_an_answer_sent_twice_or_with_no_worker_allows_only_its_own_write(bank):
    async with bank.working():
        handle = await bank.start('r=$(pay --amount 200); pay --amount 300 --after "$r"')
        (first,) = (await status_when(handle)).pending
    for _ in range(2):
        await handle.signal(ScriptWorkflow.answer, {first["id"]: True})
    await handle.signal(ScriptWorkflow.answer, {"last": True})
    async with bank.working():
        (second,) = (await status_when(handle, lambda status: status.refusal)).pending
        assert (second["params"]["amount"], bank.ledger()) == ("300", ["paid 200"])
        await handle.signal(ScriptWorkflow.answer, {second["id"]: True})
        assert (await handle.result()).exit_code == 0


@on_servers
async def test_a_signal_before_the_first_attempt_waits_for_the_pause(bank):
    with RunStore(bank.url) as store:
        paused = await temporal.build(store, bank.path).aexecute("book", owner="ada")
    handle = await bank.start(None, run_id=paused.run_id)
    await handle.signal(ScriptWorkflow.answer, {paused.pending[0].id: {"output": 2}})
    async with bank.working():
        assert (await handle.result()).stdout == '{"output":2}\n'


@on_servers
async def test_bad_answers_are_refused_and_a_long_history_is_cut(bank):
    async with bank.working():
        handle = await bank.start("pay --amount 200")
        id = (await status_when(handle)).pending[0]["id"]
        for arguments in [
            [],
            ["yes"],
            [b"\xff"],
            [{id: True}, 1],
            [{id: "x" * 1_900_000}],
            [{id: None}],
            [{id: Done()}],
        ]:
            await handle.signal("answer", args=arguments)
        await handle.signal("answer", {id: True, "typo": True})
        status = await status_when(handle, lambda status: "'typo'" in (status.refusal or ""))
        assert (len(status.pending), bank.ledger()) == (1, [])
        while (await handle.describe()).run_id == handle.first_execution_run_id:
            await handle.signal("answer", {})
            await asyncio.sleep(0.3)
        await handle.signal(ScriptWorkflow.answer, {id: True})
        assert ((await handle.result()).run_id, bank.ledger()) == (status.run_id, ["paid 200"])


@on_servers
async def test_what_is_too_large_for_temporal_stays_in_the_store(bank):
    async with bank.working() as store:
        handle = await bank.start("seq 500000 | pay --amount 200; pay --amount 300; seq 100000")
        status = await status_when(handle)
        assert ([call["params"] for call in status.pending], status.omitted) == ([{"amount": "300"}], 1)
        await handle.signal(ScriptWorkflow.answer, {call.id: True for call in store.get(status.run_id).pending})
        result = await handle.result()
        assert (result.exit_code, result.stdout) == (0, None)
        assert store.get(result.run_id).result.stdout.endswith("\n100000\n")


@on_servers
async def test_a_pause_expires(bank):
    async with bank.working(pause_ttl=1):
        result = await (await bank.start("pay --amount 1; pay --amount 200")).result()
    assert (result.state, result.error_kind, bank.ledger()) == ("ended", "expired", ["paid 1"])


@on_servers
async def test_cancelling_ends_the_call_in_flight_and_the_writes(bank):
    async with bank.working():
        running, paused = await bank.start("hang || pay --amount 1"), await bank.start("pay --amount 200", "2")
        await until(bank.ledger)
        await status_when(paused)
        for handle in running, paused:
            await handle.cancel()
            with pytest.raises(WorkflowFailureError) as raised:
                await handle.result()
            assert isinstance(raised.value.cause, CancelledError)
    assert bank.ledger() == ["hanging", "cancelled"]


@on_servers
async def test_a_run_that_is_live_elsewhere_is_waited_for(bank):
    async with bank.working() as store:
        lease = store.claim(RunKey("bank", None, "ada", "r"), "pay --amount 1")
        handle = await bank.start("pay --amount 1", run_id="r")
        await has_been_retried(handle)
        assert bank.ledger() == []
        lease.release()
        assert ((await handle.result()).exit_code, bank.ledger()) == (0, ["paid 1"])


@on_servers
async def test_what_no_retry_can_mend_fails_the_workflow(bank):
    async with bank.working() as store:
        deleted = await bank.start("pay --amount 1; pay --amount 200", run_id="r")
        await status_when(deleted)
        for script, fields, message in [
            ("true", {"run_id": "r"}, "has another script"),
            (None, {"run_id": "r", "owner": "eve"}, "there is no run 'r'"),
            ("#" * 1_900_000, {}, "the script is over"),
            ("true", {"heartbeat_seconds": -1}, "heartbeat_seconds is from 1"),
        ]:
            assert message in await failure_of(await bank.start(script, "2", **fields))
        store.delete("r")
        await deleted.signal(ScriptWorkflow.answer, {})
        assert "there is no run 'r'" in await failure_of(deleted)
    assert bank.ledger() == ["paid 1"]


async def failure_of(handle):
    with pytest.raises(WorkflowFailureError) as raised:
        await handle.result()
    return str(raised.value.cause.cause or raised.value.cause)


@on_servers
async def test_a_sandboxed_workflow_runs_it_as_a_child(bank):
    async with bank.working(Parent):
        assert await bank.client.execute_workflow(Parent.run, "echo hi", id=bank.queue, task_queue=bank.queue) == "hi\n"


@on_servers
async def test_the_manuals_example(bank):
    page = (ROOT / "specs/temporal.md").read_text()
    code, shown = re.search(r"```py\n(.*?)```\n\n```text\n(.*?)```", page, re.S).groups()
    env = {"RUN_STORE": bank.url, "TEMPORAL_ADDRESS": bank.address}
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=env, text=True, timeout=120) == shown


def test_a_store_in_memory_is_refused():
    with pytest.raises(ValueError, match="workers must share their runs"):
        as_activity(ScriptedTool.builder("bank").build())
