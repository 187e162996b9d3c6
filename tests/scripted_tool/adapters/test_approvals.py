"""A run's pause, through each framework's own way of asking a person."""

import asyncio
import json
import subprocess
import sys

import pytest

from scripted_tool import Done, RunStore
from scripted_tool.adapters import Offer
from tests.scripted_tool.adapters.test_adapters import anthropic_message, mocked, openai_response
from tests.support.approving_agents import CLERKS, DEPENDENT, Clerk, LangChain, OpenAIAgents, PydanticAI
from tests.support.paths import ROOT

every_framework = pytest.mark.parametrize("kind", CLERKS.values(), ids=CLERKS)
BATCH = "refund --amount 5; for n in 200 300 400; do refund --amount $n; done"


def refunds(*amounts):
    return [["refund", {"amount": amount}] for amount in amounts]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["LangChain", "PydanticAI", "OpenAIAgents", "OpenAILoop"])
def test_two_dependent_approvals_across_three_processes(name, tmp_path):
    def process(*steps):
        command = [sys.executable, "-m", "tests.support.approving_agents", name, tmp_path, *steps]
        return json.loads(subprocess.check_output(command, cwd=ROOT)), Clerk(tmp_path).made

    assert process("start") == ([refunds(200)], [5])
    assert process("0", "0") == ([refunds(302), refunds(302)], [5, 200])
    assert process("-1") == (['{"receipt":1}\n{"receipt":3}\n'], [5, 200, 302])


@every_framework
def test_the_first_answer_sent_again_does_not_allow_the_second_write(kind, tmp_path):
    clerk = kind(tmp_path, store=RunStore())
    assert clerk.start() == refunds(200)
    assert clerk.answer(True) == clerk.answer(True, number=0) == refunds(302)
    assert clerk.made == [5, 200]
    assert clerk.answer(True) == '{"receipt":1}\n{"receipt":3}\n'
    assert clerk.made == [5, 200, 302]


@every_framework
def test_a_batch_is_one_pause_with_an_answer_for_each_call(kind, tmp_path):
    clerk = kind(tmp_path, [BATCH], store=RunStore())
    assert clerk.start() == refunds(200, 300, 400)
    assert "too much" in clerk.answer(True, "too much", True)
    assert clerk.made == [5, 200, 400]


@every_framework
def test_after_a_denial_the_model_learns_which_writes_were_made(kind, tmp_path):
    clerk = kind(tmp_path, store=RunStore())
    clerk.start()
    told = clerk.answer("not today")
    assert "not today" in told and "[1 write ran; do not repeat]" in told and '{"amount":5}' in told
    assert (clerk.made, clerk.shop.store.runs("paused")) == ([5], [])


@every_framework
def test_a_repeated_id_is_another_call(kind, tmp_path):
    store, scripts = RunStore(), ["refund --amount 200", "refund --amount 200", "echo other"]
    ours, theirs = (kind(tmp_path, scripts, store=store, conversation=name) for name in ("ours", "theirs"))
    assert ours.start() == theirs.start() == ours.answer(True) == refunds(200)
    assert ours.answer(True) == '{"receipt":1}\n{"receipt":2}\nother\n'
    assert [run.owner for run in store.runs("paused")] == ["theirs"]


@every_framework
def test_a_run_that_never_pauses_is_not_kept_in_memory(kind, tmp_path):
    clerk = kind(tmp_path, ["refund --amount 1"] * 2, store=RunStore())
    assert clerk.start() == '{"receipt":1}\n{"receipt":2}\n'
    assert clerk.shop.store.runs() == []


@pytest.mark.parametrize("kind", [LangChain, PydanticAI, OpenAIAgents])
def test_a_lost_run_repeats_no_write(kind, tmp_path):
    kind(tmp_path, store=RunStore()).start()
    restarted = kind(tmp_path, store=RunStore())
    assert "may have been made" in restarted.answer(True)
    assert restarted.made == [5]


@every_framework
def test_a_tools_question_reaches_the_person(kind, tmp_path):
    clerk = kind(tmp_path, ["book"], store=RunStore())
    assert len(clerk.start()) == 1
    assert clerk.respond({"seat": "3A"}) == '{"seat":"3A"}\n'


@pytest.mark.parametrize(
    ("kind", "done"), [(LangChain, "sent"), (PydanticAI, Done("sent")), (OpenAIAgents, Done("sent"))]
)
def test_a_write_in_doubt_reaches_the_person(kind, done, tmp_path):
    class Crashing(kind):
        def refund(self, amount: int) -> dict:
            super().refund(amount)
            raise KeyboardInterrupt

    clerk = Crashing(tmp_path, ["refund --amount 200"], store=RunStore())
    clerk.start()
    [run] = clerk.shop.store.runs()
    with pytest.raises(KeyboardInterrupt):
        clerk.shop.resume(run.run_id, {run.pending[0].id: True}, owner="ours")
    assert "200" in str(clerk.answer(True))
    assert [call.kind for call in clerk.shop.store.runs()[0].pending] == ["doubt"]
    assert (clerk.respond(done), clerk.made) == ("sent\n", [200])


def test_langgraph_takes_each_shape_of_answer(tmp_path):
    from langgraph.types import Command

    clerk = LangChain(tmp_path, ["refund --amount 200"] * 4, store=RunStore())
    clerk.start()
    assert clerk.interrupt.value.items() >= {"type": "tool_approval", "name": "refund", "args": {"amount": 200}}.items()
    first = clerk.interrupt.value["action_requests"][0]["id"]
    for answer in ({first: True}, True, {"type": "approve"}):
        clerk.invoke(Command(resume=answer))
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"amount": 1}}}
    for answer in ({first: True}, {"decisions": [edit]}, {"decisions": []}, 1):
        assert clerk.invoke(Command(resume=answer)) == refunds(200) and "error" in clerk.interrupt.value
    clerk.invoke(Command(resume={"decisions": [{"type": "approve", "id": first}]}))
    assert clerk.made == [200] * 3
    assert "a person said no" in clerk.invoke(Command(resume={"decisions": [{"type": "reject"}]}))


def test_langgraph_does_not_reuse_a_bare_answer(tmp_path):
    from langgraph.types import Command

    clerk = LangChain(tmp_path)
    clerk.start()
    assert clerk.invoke(Command(resume=True)) == clerk.invoke(None) == refunds(302)
    clerk.invoke(Command(resume=True))
    assert clerk.made == [5, 200, 302]


def test_langchains_middleware_may_ask_about_the_script_first(tmp_path):
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    clerk, config = LangChain(tmp_path), {"configurable": {"thread_id": "t"}}
    middleware = HumanInTheLoopMiddleware({"shop": True}, interrupt_mode="per_call")
    agent = clerk.agent(InMemorySaver(), middleware=[middleware])
    end, shown = agent.invoke({"messages": [("user", "go")]}, config), []
    while "__interrupt__" in end:
        shown.append(end["__interrupt__"][0].value["args"])
        end = agent.invoke(Command(resume={end["__interrupt__"][0].id: {"type": "approve"}}), config)
    assert (shown, clerk.made) == ([{"commands": DEPENDENT}, {"amount": 200}, {"amount": 302}], [5, 200, 302])


def test_the_calls_of_one_tool_node_get_their_own_answers(tmp_path):
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode
    from langgraph.types import Command

    from scripted_tool.adapters.langchain import as_tool

    clerk, config = Clerk(tmp_path, store=RunStore()), {"configurable": {"thread_id": "t"}}
    graph = StateGraph(MessagesState).add_node("tools", ToolNode([as_tool(clerk.shop)])).add_edge(START, "tools")
    graph = graph.compile(checkpointer=InMemorySaver())
    calls = [{"name": "shop", "args": {"commands": f"refund --amount {n}"}, "id": f"c{n}"} for n in (200, 5, 300, 400)]
    end, shown = graph.invoke({"messages": [AIMessage("", tool_calls=calls)]}, config), []
    while "__interrupt__" in end:
        shown.append(end["__interrupt__"][0].value["args"]["amount"])
        end = graph.invoke(Command(resume={"type": "reject" if shown[-1] == 300 else "approve"}), config)
    # A call that the node drops just as its answer comes is asked about again.
    assert (set(shown), sorted(clerk.made)) == ({200, 300, 400}, [5, 200, 400])


def test_pydantic_ai_finds_the_run_when_the_history_has_lost_its_metadata(tmp_path):
    clerk = PydanticAI(tmp_path, store=RunStore())
    clerk.start()
    state = clerk.load(0)
    clerk.save(state | {"history": json.dumps([each | {"metadata": None} for each in json.loads(state["history"])])})
    assert (clerk.answer(True), clerk.made) == (refunds(302), [5, 200])


def test_pydantic_ais_inline_handler_may_deny(tmp_path):
    from pydantic_ai.capabilities import HandleDeferredToolCalls

    deny = HandleDeferredToolCalls(handler=lambda _, requests: requests.build_results(approvals={"c": False}))
    assert "[1 write ran; do not repeat]" in PydanticAI(tmp_path, store=RunStore()).run("go", capabilities=[deny])


def test_openai_agents_may_always_approve_a_write(tmp_path):
    clerk = OpenAIAgents(tmp_path, store=RunStore())
    clerk.start()
    clerk.resume(lambda state: state.approve(state.get_interruptions()[0], always_approve=True))
    assert clerk.made == [5, 200, 302]


def allow(paused):
    return {call.id: True for call in paused.pending}


def broken(paused):
    raise OSError("the pager is down")


@pytest.mark.parametrize("on_pause", [None, broken, lambda _: None, allow])
def test_a_runner_never_reports_a_pause_as_a_failure(on_pause, tmp_path):
    from anthropic import Anthropic
    from openai import OpenAI
    from openai.lib.responses_tool_runner import ResponsesToolRunner

    from scripted_tool.adapters import anthropic, openai

    shop, calls, sent = Clerk(tmp_path, store=RunStore()).shop, [{"commands": DEPENDENT}], []
    client = mocked(Anthropic, lambda turn: anthropic_message(calls, turn, "shop"), sent)
    tools, messages = [anthropic.as_tool(shop, on_pause=on_pause)], [{"role": "user", "content": "go"}]
    client.beta.messages.tool_runner(model="scripted", max_tokens=9, tools=tools, messages=messages).until_done()
    [block], sent = sent[1]["messages"][-1]["content"], []
    runner = ResponsesToolRunner(functions=[openai.as_tool(shop, name="corner_shop", on_pause=on_pause)])
    runner.run(mocked(OpenAI, lambda turn: openai_response(calls, turn), sent), {"model": "scripted", "input": "go"})
    assert not block.get("is_error")
    for text in block["content"], sent[1]["input"][-1]["output"]:
        assert ("do not send it again" in text) is (on_pause is not allow)
    assert len(shop.store.runs("paused")) == (0 if on_pause is allow else 2)


def test_an_async_host_may_await_its_person(tmp_path):
    async def ask(paused):
        return allow(paused)

    clerk = Clerk(tmp_path)
    reply = asyncio.run(Offer(clerk.shop, on_pause=ask).aanswer({"commands": DEPENDENT}))
    assert (reply.paused, reply.is_error, clerk.made) == (False, False, [5, 200, 302])
