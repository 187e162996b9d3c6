"""Waiting for approval is free, and work that goes on meanwhile is not."""

import asyncio
import time

import pytest

from scripted_tool import Limits, ScriptedTool, ToolDef
from tests.support.kit import both_entries, run, statuses

LIMITS = Limits(timeout=0.3, max_steps=10**9)


async def never(_):
    await asyncio.Event().wait()


def shop(hook):
    builder = ScriptedTool.builder("shop").approve(hook).limits(LIMITS)
    builder.tool(ToolDef("hang", "Never answers", read_only=True), never)
    return builder.tool(ToolDef("refund", "Writes"), lambda args: None).build()


@both_entries
@pytest.mark.parametrize("work", ["while :; do :; done", "hang", "jq -n 'last(range(1e12))'"])
def test_work_beside_a_pending_approval_meets_the_deadline(entry, work):
    result = run(entry, shop(never), f"refund & sleep 0.01; {work}")
    assert result.error.kind == "timeout"
    assert all(call.effect == "none" for call in result.calls)


def test_a_hook_that_blocks_the_thread_gives_a_worker_no_more_time():
    tool = shop(lambda _: time.sleep(1) or True)
    assert tool.execute("jq -n 1", limits=Limits()).success
    result = tool.execute("jq -n 'last(range(1e12))' & sleep 0.1; refund; sleep 0.05; kill $!")
    assert result.error.kind == "timeout"


@both_entries
def test_jobs_that_only_wait_beside_it_cost_nothing(entry):
    async def slow(_):
        await asyncio.sleep(0.7)
        return True

    script = "sleep 100 & idle=$!; refund & refund | cat; wait $!; kill $idle"
    result = run(entry, shop(slow), script, limits=Limits(timeout=0.6))
    assert (result.error, statuses(result)) == (None, ["ok", "ok"])


@both_entries
def test_the_clock_runs_again_after_the_answer(entry):
    result = run(entry, shop(lambda _: time.sleep(0.05) or True), "refund; sleep 100")
    assert (result.error.kind, statuses(result)) == ("timeout", ["ok"])
