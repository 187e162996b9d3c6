import asyncio
import json

import pytest
from agents import (
    FunctionTool,
    RunContextWrapper,
    ToolGuardrailFunctionOutput,
    ToolOutputImage,
    ToolOutputText,
    function_tool,
    tool_input_guardrail,
    tool_output_guardrail,
)
from pydantic import BaseModel, field_validator

from tests.support.native_kit import answered, built, only_call


@pytest.fixture
def made():
    return []


@pytest.fixture
def refund(made):
    def refund(run: RunContextWrapper, amount: float, note: str | None = None, currency: str = "EUR"):
        """Pay back."""
        made.append(amount)
        return {"by": run.context, "note": note, "currency": currency}

    return refund


def test_the_definition_carries_over_and_a_strict_schemas_defaults_need_no_flag(refund):
    tool = built(function_tool(refund))
    [definition] = tool.registered_tools()
    assert (definition.description, definition.input_schema["required"]) == ("Pay back.", ["amount"])
    assert tool.execute("refund --amount 1", context="ann").stdout == '{"by":"ann","note":null,"currency":"EUR"}\n'
    assert tool.execute("""refund --json '{"amount": 1, "run": "bob"}'""", context="ann").exit_code == 2


async def is_large(run, params, call_id):
    return params["amount"] > 100


@pytest.mark.parametrize(("mark", "unasked"), [(True, []), (is_large, [5])])
def test_a_marked_tool_pauses(mark, unasked, refund, made):
    tool = built(function_tool(refund, needs_approval=mark))
    paused = tool.execute("refund --amount 5; refund --amount 500")
    assert made == unasked
    assert answered(tool, paused, True).success and made == [5, 500]
    assert answered(tool, tool.execute("refund --amount 600"), False).calls[0].status == "denied" and 600 not in made


def test_a_mark_that_fails_denies(refund, made):
    tool = built(function_tool(refund, needs_approval=lambda *_: 1 / 0))
    assert only_call(tool, "refund --amount 5")[0] == "denied" and not made


def test_is_enabled(refund, made):
    assert built(function_tool(refund, is_enabled=False)).tools == ()
    tool = built(function_tool(refund, is_enabled=lambda run, agent: run.context == "ann"))
    assert "not enabled" in tool.execute("refund --amount 1", context="bob").stderr
    assert tool.execute("refund --amount 2", context="ann").success and made == [2]


def test_failures_are_failures_with_the_tools_own_message():
    class Order(BaseModel):
        sku: str

        @field_validator("sku")
        @classmethod
        def known(cls, sku):
            raise ValueError("unknown")

    def broken():
        raise KeyError("secret")

    async def slow():
        await asyncio.Event().wait()

    def place(order: Order):
        raise AssertionError

    tool = built(
        function_tool(broken),
        function_tool(broken, name_override="explained", failure_error_function=lambda run, error: "try later"),
        function_tool(slow, timeout=0.01, timeout_error_function=lambda run, error: "too slow"),
        function_tool(place),
    )
    assert only_call(tool, "broken") == ("error", "unknown", "failed with KeyError")
    assert only_call(tool, "explained") == ("unknown", "unknown", "try later; the call may have taken effect")
    assert only_call(tool, "slow") == ("unknown", "unknown", "too slow; the call may have taken effect")
    assert only_call(tool, """place --order '{"sku": "a"}'""")[:2] == ("error", "none")


@pytest.mark.parametrize(
    ("verdict", "reason"),
    [
        (ToolGuardrailFunctionOutput.reject_content("no"), "no"),
        (ToolGuardrailFunctionOutput.raise_exception(), "tripped"),
    ],
)
def test_guardrails(verdict, reason, refund, made):
    before = function_tool(refund, tool_input_guardrails=[tool_input_guardrail(lambda data: verdict)])
    status, effect, output = only_call(built(before), "refund --amount 1")
    assert (status, effect, made) == ("error", "none", []) and reason in output
    after = function_tool(refund, tool_output_guardrails=[tool_output_guardrail(lambda data: verdict)])
    result = built(after).execute("refund --amount 1")
    assert (result.calls[0].effect, made) == ("done", [1]) and reason in result.stderr and "EUR" not in result.text()


def test_a_tool_made_by_hand_with_content_blocks():
    async def invoke(run, arguments):
        return [ToolOutputText(text=arguments), ToolOutputImage(image_url="data:image/png;base64,AA==")]

    schema = {"type": "object", "properties": {"n": {"type": "int"}}}
    tool = built(FunctionTool("take picture", "", schema, invoke, strict_json_schema=False))
    text, image = map(json.loads, tool.execute("take_picture --n 1").stdout.splitlines())
    assert (text, image["type"], image["size"]) == ({"n": 1}, "image", 1)
