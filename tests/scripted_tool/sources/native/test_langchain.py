import json
from datetime import date
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, BaseToolkit, InjectedToolArg, InjectedToolCallId, Tool, ToolException
from langchain_core.tools import tool as langchain_tool
from langgraph.graph import StateGraph
from langgraph.prebuilt import InjectedState, ToolRuntime
from langgraph.types import Command, interrupt
from pydantic import BaseModel, Field

from scripted_tool import ScriptedTool
from tests.support.native_kit import answered, built, only_call


class Order(BaseModel):
    day: date


@langchain_tool(parse_docstring=True)
def order(day: date, runtime: ToolRuntime) -> list:
    """Get an order.

    Args:
        day: When.
    """
    return [Order(day=day), runtime.context]


class Shout(BaseTool):
    name: str = "shout"
    description: str = "Loudly."

    def _run(self, text: str, run_manager=None):
        raise NotImplementedError

    async def _arun(self, text: str, run_manager=None):
        return text.upper()


class Kit(BaseToolkit):
    def get_tools(self):
        return [order, Shout(), Tool("reverse", lambda text: text[::-1], "Backwards.")]


def test_a_toolkit_of_each_kind_of_tool():
    tool = ScriptedTool.builder("shop").tools(Kit()).build()
    assert [list(each.input_schema["properties"]) for each in tool.registered_tools()] == [
        ["day"],
        ["text"],
        ["tool_input"],
    ]
    assert "Get an order." in tool.help() and "When." in tool.help()
    result = tool.execute("order --day 2027-01-04; shout --text a; reverse --tool-input ab", context="ann")
    assert result.text() == '[{"day":"2027-01-04"},"ann"]\nA\nba\n'


def test_what_is_injected_comes_from_the_run_or_the_tool_is_refused():
    @langchain_tool
    def me(config: RunnableConfig, call: Annotated[str, InjectedToolCallId]):
        """Who."""
        return f"{config['configurable']['user']} {call}"

    @langchain_tool
    def stateful(state: Annotated[dict, InjectedState]):
        """What."""

    @langchain_tool
    def mine(user: Annotated[str, InjectedToolArg]):
        """Whose."""

    tool = built(me, stateful)
    result = tool.execute("me", context={"configurable": {"user": "ann"}})
    assert result.stdout == f"ann {result.calls[0].id}\n"
    assert "must supply config" in tool.execute("me", context=7).stderr
    assert "must supply state" in tool.execute("stateful").stderr
    with pytest.raises(TypeError, match="mine cannot be a tool: only its framework can fill in user"):
        built(mine)


@pytest.mark.parametrize(
    ("handler", "message"),
    [(False, "no stock"), (True, "no stock"), ("sorry", "sorry"), (lambda e: f"{e}!", "no stock!")],
)
def test_a_tool_exception_is_a_failure(handler, message):
    @langchain_tool
    def reserve():
        """Hold."""
        raise ToolException("no stock")

    reserve.handle_tool_error = handler
    assert only_call(built(reserve), "reserve") == ("error", "none", message)


def test_the_effect_of_other_failures():
    class Even(BaseModel):
        n: int = Field()

        def model_post_init(self, _):
            if self.n % 2:
                raise ValueError("odd")

    @langchain_tool(args_schema=Even)
    def save(n):
        """Save."""
        if n:
            Even(n=1)
        raise ToolException("lost") from TimeoutError()

    save.handle_validation_error = True
    assert only_call(built(save), "save --n 1") == ("error", "none", "Value error, odd")
    assert only_call(built(save), "save --n 2") == ("error", "unknown", "failed with ValidationError")
    assert only_call(built(save), "save --n 0") == ("unknown", "unknown", "lost; the call may have taken effect")


def returning(value, **options):
    return built(langchain_tool("t", description="T.", **options)(lambda: value))


def test_artifacts_blocks_and_commands_lose_nothing_in_silence():
    tool = returning(("2 rows", {"rows": [1, 2], "frame": object()}), response_format="content_and_artifact")
    artifact = {"rows": [1, 2], "frame": "[object: not JSON]"}
    assert json.loads(tool.execute("t").stdout) == {"content": "2 rows", "artifact": artifact}
    image = {"type": "image", "base64": "AA==", "mime_type": "image/png"}
    text, line = returning([{"type": "text", "text": "look"}, image]).execute("t").stdout.splitlines()
    assert (text, json.loads(line)["size"]) == ("look", 1)
    said = {"messages": [ToolMessage("done", tool_call_id="1")]}
    assert returning(Command(update=said)).execute("t").text() == "done\n"
    status, effect, output = only_call(returning(Command(update=said | {"cart": 1}, goto="pay")), "t")
    assert (status, effect) == ("error", "done") and "update cart and go to pay was not applied" in output
    assert only_call(returning(ToolMessage("no", tool_call_id="1", status="error")), "t") == ("error", "none", "no")


def test_an_interrupt_pauses_and_each_call_has_its_own_answer():
    @langchain_tool
    def refund(amount: int):
        """Pay back."""
        return [amount, interrupt({"refund": amount})]

    tool = built(refund)
    result = tool.execute("refund --amount 1; refund --amount 2; refund --amount 3")
    for amount, answer in enumerate([True, {"resume": "later"}, False], 1):
        assert [call.reason for call in result.pending] == [f'{{"refund": {amount}}}']
        result = answered(tool, result, answer)
    assert (result.stdout, result.exit_code) == ('[1,true]\n[2,"later"]\n', 126)


def test_a_tool_may_run_a_graph():
    class State(TypedDict):
        n: int

    graph = StateGraph(State).add_node("add", lambda state: {"n": state["n"] + 1}).set_entry_point("add").compile()
    tool = built(langchain_tool("t", description="T.")(lambda: graph.invoke({"n": 1})))
    assert tool.execute("t").text() == '{"n":2}\n'
