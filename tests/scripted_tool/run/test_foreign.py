"""A framework's own pause, raised in a hook or a callback."""

import asyncio
import inspect
from typing import TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from pydantic_ai import ApprovalRequired, CallDeferred, RunContext, Tool

from scripted_tool import Pause, RunStore, ScriptedTool
from tests.support.approving_agents import DEPENDENT, AsyncLangChain, Clerk, LangChain, PydanticAI

THREAD = {"configurable": {"thread_id": "t"}}


class State(TypedDict):
    output: object


def graph_of(node, checkpointer=None):
    return StateGraph(State).add_node("node", node).add_edge(START, "node").compile(checkpointer=checkpointer)


def converse(node, answer):
    """Gives what was asked, and the node's output."""
    graph, asked = graph_of(node, InMemorySaver()), []

    def invoke(given):
        is_async = inspect.iscoroutinefunction(node)
        return asyncio.run(graph.ainvoke(given, THREAD)) if is_async else graph.invoke(given, THREAD)

    end = invoke({"output": None})
    while "__interrupt__" in end:
        asked.append(end["__interrupt__"][0].value)
        assert len(asked) < 9
        end = invoke(Command(resume=answer(asked[-1])))
    return asked, end["output"]


def interrupting(request):
    return request.params["amount"] <= 100 or interrupt(request.params["amount"])


async def interrupting_later(request):
    await asyncio.sleep(0)
    return interrupting(request)


@pytest.mark.parametrize("hook", [interrupting, interrupting_later])
@pytest.mark.parametrize("keywords", [{}, {"run_id": "r"}])
def test_each_hook_in_a_node_gets_its_own_answer(hook, keywords, tmp_path):
    clerk = Clerk(tmp_path, approve=hook, store=RunStore())

    def node(_):
        before = interrupt("before")
        calls = clerk.shop.execute(DEPENDENT, **keywords).calls
        return {"output": [before, [call.status for call in calls], interrupt("after")]}

    answers = {"before": "b", 200: True, 302: "no", "after": "a"}
    assert converse(node, answers.get) == (list(answers), ["b", ["ok", "ok", "denied"], "a"])
    assert clerk.made == [5, 200]


@pytest.mark.parametrize("hook", [interrupting, interrupting_later])
def test_parallel_jobs_get_their_own_answers(hook, tmp_path):
    clerk = Clerk(tmp_path, approve=hook)

    async def node(_):
        script = "for n in 200 300 400; do { refund --amount $n || true; } & done; wait"
        return {"output": (await clerk.shop.aexecute(script)).exit_code}

    asked, _ = converse(node, lambda amount: amount != 300 or "no")
    assert (sorted(asked), sorted(clerk.made)) == ([200, 300, 400], [200, 400])


def test_the_earlier_scripts_of_a_node_are_not_run_again(tmp_path):
    clerk = Clerk(tmp_path, approve=interrupting, store=RunStore())

    def node(_):
        return {"output": [clerk.shop.execute(f"refund --amount {n}").success for n in (5, 5, 200, 200)]}

    assert converse(node, lambda _: True) == ([200, 200], [True] * 4)
    assert clerk.made == [5, 5, 200, 200]


def test_a_node_may_ask_about_a_pause_itself(tmp_path):
    clerk = Clerk(tmp_path, store=RunStore())

    def node(_):
        result = clerk.shop.execute(DEPENDENT)
        while result.paused:
            result = clerk.shop.resume(
                result.run_id, {result.pending[0].id: interrupt(result.pending[0].params["amount"])}
            )
        return {"output": None}

    assert converse(node, {200: True, 302: "no"}.get)[0] == [200, 302]
    assert clerk.made == [5, 200]


def test_a_callback_may_interrupt_twice_after_its_hook():
    def sign(name: str) -> list:
        return [interrupt(f"{name} 1"), interrupt(f"{name} 2")]

    tool = ScriptedTool.builder("t").tool(sign).approve(lambda request: bool(interrupt("hook"))).build()
    asked, output = converse(lambda _: {"output": tool.execute("sign --name a; sign --name b").stdout}, str.upper)
    assert (asked, output) == (["hook", "a 1", "a 2", "hook", "b 1", "b 2"], '["A 1","A 2"]\n["B 1","B 2"]\n')


@pytest.mark.parametrize("inner", ["graph", "script"])
def test_what_a_callback_runs_may_interrupt(inner):
    subgraph = graph_of(lambda state: {"output": interrupt(state["output"])})

    def ask(name: str) -> str:
        return interrupt(name)

    def delegate(name: str) -> str:
        if inner == "graph":
            return subgraph.invoke({"output": name})["output"]
        return tool.execute(f"ask --name {name}").stdout

    tool = ScriptedTool.builder("t").tool(ask).tool(delegate).build()
    script = "delegate --name a; delegate --name b"
    assert converse(lambda _: {"output": tool.execute(script).stdout}, str.upper) == (["a", "b"], "A\nB\n")


@pytest.mark.parametrize("kind", [LangChain, AsyncLangChain])
def test_a_hooks_first_answer_sent_again_does_not_reach_the_second(kind, tmp_path):
    def step(given):
        return kind(tmp_path, approve=interrupting).run(given, THREAD).get("__interrupt__")

    [first] = step({"messages": [("user", "go")]})
    [second], [again] = step(Command(resume={first.id: True})), step(Command(resume={first.id: True}))
    assert (first.value, second.value, again, Clerk(tmp_path).made) == (200, 302, second, [5, 200])
    assert step(Command(resume={second.id: True})) is None
    assert Clerk(tmp_path).made == [5, 200, 302]


class GuardedCallback(PydanticAI):
    def refund(self, run: RunContext, amount: int) -> dict:
        if amount > 100 and not run.tool_call_approved:
            raise ApprovalRequired
        return super().refund(amount)


class OwnTool(PydanticAI):
    """The host's own tool runs the script, and its hook reads that tool's `RunContext`."""

    def tool(self):
        def hook(request):
            if request.params["amount"] > 100 and not request.context.tool_call_approved:
                raise ApprovalRequired
            return True

        tool = ScriptedTool.builder("t").tool(self.refund).approve(hook).store(self.shop.store).build()

        def shop(run: RunContext, commands: str) -> str:
            return tool.execute(commands, context=run).text()

        return Tool(shop)


@pytest.mark.parametrize("kind", [GuardedCallback, OwnTool])
def test_tool_call_approved_allows_only_the_write_that_was_shown(kind, tmp_path):
    clerk = kind(tmp_path, approve=lambda _: True, store=RunStore())
    assert clerk.start() == [["refund", {"amount": 200}]]
    assert clerk.answer(True) == clerk.answer(True, number=0) == [["refund", {"amount": 302}]]
    assert clerk.made == [5, 200]
    assert (clerk.answer(True), clerk.made) == ('{"receipt":1}\n{"receipt":3}\n', [5, 200, 302])


def test_a_denied_callback_leaves_the_model_the_earlier_writes(tmp_path):
    clerk = GuardedCallback(tmp_path, approve=lambda _: True)
    clerk.start()
    told = clerk.answer("not today")
    assert "not today" in told and "[1 write ran; do not repeat]" in told


def test_a_hook_may_raise_approval_required_without_a_run_context(tmp_path):
    def hook(request):
        if request.params["amount"] > 100:
            raise ApprovalRequired
        return True

    clerk = PydanticAI(tmp_path, approve=hook)
    clerk.start()
    assert (clerk.answer(True), clerk.made) == ([["refund", {"amount": 302}]], [5, 200])


def test_a_deferred_calls_result_goes_to_the_script(tmp_path):
    queued = []

    class Deferring(PydanticAI):
        def refund(self, amount: int) -> dict:
            if amount == 200:
                queued.append(amount)
                raise CallDeferred
            return super().refund(amount)

    def hook(request):
        return request.params["amount"] < 900 or Pause("needs a manager")

    clerk = Deferring(tmp_path, [f"{DEPENDENT}; refund --amount 900"], approve=hook)
    assert clerk.start() == [["refund", {"amount": 200}]]
    told = clerk.resume(calls={"c": {"receipt": 7}})
    assert (queued, clerk.made) == ([200], [5, 307])
    assert "could not be asked" in told and "3 writes ran" in told


def test_outside_any_framework_the_pause_is_raised_with_the_record(tmp_path):
    def hook(request):
        if request.params["amount"] > 100:
            raise ApprovalRequired
        return True

    with pytest.raises(ApprovalRequired) as raised:
        Clerk(tmp_path, approve=hook).shop.execute(DEPENDENT)
    assert [call.params for call in raised.value.calls if call.effect == "done"] == [{"amount": 5}]
