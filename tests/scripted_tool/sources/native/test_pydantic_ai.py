import asyncio
import json
from dataclasses import dataclass, replace
from datetime import date

import pytest
from pydantic_ai import ApprovalRequired, BinaryContent, CallDeferred, ModelRetry, RunContext, Tool, ToolReturn
from pydantic_ai.tools import ToolAnnotations, ToolDefinition
from pydantic_ai.toolsets import CombinedToolset, ExternalToolset, FunctionToolset

from scripted_tool import ScriptedTool
from tests.support.native_kit import answered, built, only_call


@dataclass
class User:
    name: str


def whoami(run: RunContext[User], day: date, greeting: str = "hi") -> dict[str, str]:
    """Say who is calling.

    Args:
        day: When.
    """
    return {"says": f"{greeting} {run.deps.name} {day:%A}"}


def test_the_definition_carries_over_and_the_context_is_the_runs():
    tool = built(Tool(whoami, annotations=ToolAnnotations(read_only=True)))
    [definition] = tool.registered_tools()
    assert "Say who is calling." in definition.description and definition.read_only
    assert list(definition.input_schema["properties"]) == ["day", "greeting"] and "When." in tool.help()
    script = "pydantic_ai_whoami --day 2027-01-04 | jq -r .says"
    assert tool.execute(script, context=User("ann")).text() == "hi ann Monday\n"
    assert "the host must supply run" in tool.execute(script).stderr


def static(refund):
    return Tool(refund, requires_approval=True)


def by_toolset(refund):
    toolset = FunctionToolset([refund]).approval_required(lambda run, definition, args: args["amount"] > 100)
    return CombinedToolset([toolset])


def by_validator(refund):
    def validate(run, amount):
        if amount > 100 and not run.tool_call_approved:
            raise ApprovalRequired

    return Tool(refund, args_validator=validate)


def by_prepare(refund):
    return Tool(refund, prepare=lambda run, definition: replace(definition, kind="unapproved"))


def in_the_body(refund):
    def checked(run: RunContext, amount: int):
        if not run.tool_call_approved:
            raise ApprovalRequired({"why": "large"})
        return refund(amount)

    return Tool(checked, name="refund")


@pytest.fixture
def made():
    return []


@pytest.fixture
def refund(made):
    def refund(amount: int):
        made.append(amount)
        return "ok"

    return refund


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("mark", [static, by_toolset, by_validator, by_prepare, in_the_body])
def test_a_marked_tool_pauses_and_an_answer_allows_one_call(mark, read_only, refund, made):
    tool = ScriptedTool.builder("shop").tool(mark(refund), read_only=read_only).build()
    first = tool.execute("refund --amount 500; refund --amount 600")
    assert (first.pending[0].kind, first.pending[0].params, made) == ("approval", {"amount": 500}, [])
    second = tool.resume(first.run_id, {first.pending[0].id: True})
    assert ([call.params for call in second.pending], made) == ([{"amount": 600}], [500])
    last = answered(tool, second, "too much")
    assert ([call.status for call in last.calls], made) == (["ok", "denied"], [500]) and "too much" in last.stderr


@pytest.mark.parametrize("mark", [static, by_toolset])
def test_one_pause_covers_a_batch(mark, refund, made):
    tool = built(mark(refund))
    result = answered(tool, tool.execute("for n in 500 600 700; do refund --amount $n; done"), True)
    assert (result.stdout, made) == ("ok\n" * 3, [500, 600, 700])


@pytest.mark.parametrize("mark", [by_toolset, by_validator])
def test_a_mark_that_depends_on_the_arguments_lets_others_pass(mark, refund):
    assert built(mark(refund)).execute("refund --amount 5").text() == "ok\n"


def test_the_hosts_yes_is_no_persons(refund, made):
    tool = ScriptedTool.builder("shop").tool(in_the_body(refund)).approve(lambda _: True).build()
    assert tool.execute("refund --amount 5").pending[0].reason == 'needs approval: {"why": "large"}' and not made


def test_a_tool_that_is_never_satisfied_fails():
    def stubborn():
        raise ApprovalRequired

    tool = built(Tool(stubborn))
    assert answered(tool, tool.execute("stubborn"), True).calls[0].status == "error"


@pytest.mark.parametrize("wrap", [Tool, lambda function: function])
def test_a_retry_is_a_failure_that_stops_the_next_write(wrap, refund, made):
    async def reserve():
        raise ModelRetry("give a SKU")

    result = built(wrap(reserve), Tool(refund)).execute("reserve; refund --amount 1")
    assert (result.calls[0].output, result.calls[0].effect, result.error.kind, made) == (
        "give a SKU",
        "none",
        "guard",
        [],
    )


def test_the_effect_of_each_failure():
    async def slow():
        await asyncio.Event().wait()

    def broken():
        raise KeyError("secret")

    def later():
        raise CallDeferred

    def refuse(run):
        raise ModelRetry("not today")

    tool = built(
        Tool(slow, timeout=0.01), Tool(broken), Tool(later), Tool(broken, name="vetted", args_validator=refuse)
    )
    assert only_call(tool, "slow")[:2] == only_call(tool, "later")[:2] == ("unknown", "unknown")
    assert only_call(tool, "broken") == ("error", "unknown", "failed with KeyError")
    assert only_call(tool, "vetted") == ("error", "none", "not today")


def test_conditions_are_applied_to_each_run(refund, made):
    def capped(run, definition):
        schema = {"type": "object", "properties": {"amount": {"maximum": 10}}}
        return None if run.deps == "guest" else replace(definition, parameters_json_schema=schema)

    toolset = FunctionToolset([Tool(refund, prepare=capped, defer_loading=True)])
    tool = built(toolset.filtered(lambda run, _: run.deps.islower()).prefixed("pay"))
    assert "not available in this run" in tool.execute("pay_refund --amount 1", context="guest").stderr
    assert "not available in this run" in tool.execute("pay_refund --amount 1", context="BOT").stderr
    assert "maximum of 10" in tool.execute("pay_refund --amount 11", context="ann").stderr
    assert only_call(tool, "pay_refund --amount 1")[:2] == ("error", "none")
    assert tool.execute("pay_refund --amount 2", context="ann").success and made == [2]


def test_rich_results():
    image = BinaryContent(b"\x89PNG\r\n\x1a\n", media_type="image/png")
    rich = Tool(lambda: ToolReturn(7, content=["look", image], metadata="private"), name="rich")
    tool = built(rich, Tool(lambda: image, name="picture"))
    result = tool.execute("rich")
    printed = json.loads(result.stdout)
    assert (printed["return_value"], printed["content"][0], printed["content"][1]["size"]) == (7, "look", 8)
    assert "private" not in result.text() and "metadata" in result.notes[-1]
    assert tool.execute("picture | jq -r .media_type").stdout == "image/png\n"


def test_an_external_tool_is_refused_by_name():
    with pytest.raises(TypeError, match="click cannot be a tool: it is run outside"):
        built(ExternalToolset([ToolDefinition(name="click")]))
