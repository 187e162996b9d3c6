"""The OpenAI Agents SDK's function tools. Its runner applies their rules, so a call from a script must do so itself."""

from __future__ import annotations

import inspect
import json
from copy import copy
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    ModelBehaviorError,
    ToolInputGuardrailData,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputFileContent,
    ToolOutputGuardrailData,
    ToolOutputGuardrailTripwireTriggered,
    ToolOutputImage,
    ToolOutputText,
    ToolTimeoutError,
    default_tool_error_function,
)
from agents.agent_tool_state import consume_agent_tool_run_result, get_agent_tool_state_scope
from agents.tool import (
    invoke_function_tool,
    resolve_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval
from openai.types.responses import ResponseFunctionToolCall

from scripted_tool.definition import ApprovalRequest, Effect, Pause, Tool, ToolArgs, ToolError
from scripted_tool.sources.binary_blocks import with_files_saved
from scripted_tool.sources.effects import failure
from scripted_tool.sources.frameworks import agents_context
from scripted_tool.sources.functions import injections_of
from scripted_tool.sources.native.common import definition_of, printed_blocks, refusing
from scripted_tool.sources.outgoing import as_sdk_json

_BLOCKS = (ToolOutputText, ToolOutputImage, ToolOutputFileContent)


def adopted(tool: FunctionTool) -> list[Tool]:
    return [] if tool.is_enabled is False else [as_command(tool)]


def as_command(tool: FunctionTool, *, checks_context: bool = True) -> Tool:
    schema = _relaxed(tool.params_json_schema) if tool.strict_json_schema else tool.params_json_schema
    definition = definition_of(tool.qualified_name, tool.description, schema, tool.output_json_schema)
    caller = _Caller(tool, checks_context)
    return Tool(definition, caller.call, "agents", approve=None if tool.needs_approval is False else caller.approve)


def _relaxed(schema: Any) -> Any:
    """A strict schema requires every property. One with a default, or that may be null, needs no flag."""
    if isinstance(schema, list):
        return list(map(_relaxed, schema))
    if not isinstance(schema, dict):
        return schema
    relaxed = {key: _relaxed(value) for key, value in schema.items()}
    if isinstance(required := schema.get("required"), list) and isinstance(schema.get("properties"), dict):
        relaxed["required"] = [name for name in required if not _is_optional(schema["properties"].get(name, {}))]
    return relaxed


def _is_optional(rule: dict[str, Any]) -> bool:
    return "default" in rule or any("null" in each.get("type", ()) for each in (rule, *rule.get("anyOf", ())))


class _Caller:
    def __init__(self, tool: FunctionTool, checks_context: bool) -> None:
        self._tool = tool
        # The SDK would return a failure as text, which a script would take for a result.
        self._raising = set_function_tool_failure_error_function(copy(tool), None)
        self._raising.timeout_behavior = "raise_exception"
        with refusing(tool.name):
            self._injections = injections_of(getattr(tool, "__wrapped__", None)) if checks_context else {}

    async def approve(self, request: ApprovalRequest) -> bool | Pause:
        args = ToolArgs(request.params, request.stdin, request.context, request.id, request.definition)
        context = await self._context(args)
        verdict = await evaluate_function_tool_approval(self._tool, context, context.tool_arguments, request.id)
        return verdict.outcome == "invoke" or Pause()

    async def call(self, args: ToolArgs) -> Any:
        context = await self._context(args)
        agent: Any = context.agent
        for before in self._tool.tool_input_guardrails or ():
            await _check(args, before, ToolInputGuardrailData(context, agent), "none")
        output = await self._invoke(args, context)
        for after in self._tool.tool_output_guardrails or ():
            await _check(args, after, ToolOutputGuardrailData(context, agent, output), "done")
        return _printed(args, output)

    async def _context(self, args: ToolArgs) -> ToolContext[Any]:
        """Raises if the tool is not for this run."""
        tool = self._tool
        for injection in self._injections.values():
            injection.value(args)
        call = ResponseFunctionToolCall(
            type="function_call", call_id=args.call_id, name=tool.name, arguments=self._arguments(args)
        )
        context = ToolContext.from_agent_context(agents_context(args), args.call_id, call)
        context.agent = context.agent or Agent(name="scripted-tool", tools=[tool])
        try:
            is_enabled = await _settled(tool.is_enabled(context, context.agent)) if callable(tool.is_enabled) else True
        except Exception as error:
            raise ToolError(f"is_enabled raised {type(error).__name__}; the call was not made") from error
        if not is_enabled:
            raise ToolError("it is not enabled in this run; the call was not made")
        return context

    def _arguments(self, args: ToolArgs) -> str:
        """As the function will get them: the SDK asks for approval of any call whose arguments it has to convert."""
        params = as_sdk_json(args.params)
        schema = self._tool.params_json_schema
        for name, rule in schema.get("properties", {}).items():
            if not isinstance(rule, dict):
                continue
            if name not in params and (name in schema.get("required", ()) or "default" in rule):
                params[name] = rule.get("default")
            kinds = [each.get("type") for each in (rule, *rule.get("anyOf", ()))]
            if type(value := params.get(name)) is int and "number" in kinds and "integer" not in kinds:
                params[name] = float(value) if abs(value) < 2**53 else value
        return json.dumps(params)

    async def _invoke(self, args: ToolArgs, context: ToolContext[Any]) -> Any:
        tool, call = self._tool, context.tool_call
        try:
            output = await invoke_function_tool(
                function_tool=self._raising, context=context, arguments=context.tool_arguments
            )
        except ToolError:
            raise
        except ToolTimeoutError as error:
            message = (
                await _settled(tool.timeout_error_function(context, error)) if tool.timeout_error_function else error
            )
            raise failure(args, str(message), "unknown", 124) from error
        except Exception as error:
            is_rejected = isinstance(error, ModelBehaviorError) and error.message.startswith(
                f"Invalid JSON input for tool {tool.name}"
            )
            explain = resolve_function_tool_failure_error_function(tool)
            is_explained = explain is not None and explain is not default_tool_error_function
            if not is_explained and not is_rejected:
                raise
            message = await _settled(explain(context, error)) if explain and is_explained else error
            raise (ToolError(str(message), 2) if is_rejected else failure(args, str(message), "unknown")) from error
        if call and consume_agent_tool_run_result(call, scope_id=get_agent_tool_state_scope(context)):
            raise failure(args, "its agent stopped for an approval, which a script cannot give", "unknown")
        return output


async def _settled(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


async def _check(args: ToolArgs, guardrail: Any, data: ToolInputGuardrailData, effect: Effect) -> None:
    try:
        verdict = await guardrail.run(data)
    except Exception as error:
        raise failure(args, f"the guardrail {guardrail.get_name()} raised {type(error).__name__}", effect) from error
    if verdict.behavior["type"] == "reject_content":
        raise failure(args, verdict.behavior["message"], effect)
    if verdict.behavior["type"] != "allow":
        tripwire: Any = (
            ToolInputGuardrailTripwireTriggered if effect == "none" else ToolOutputGuardrailTripwireTriggered
        )
        raise failure(args, f"the guardrail {guardrail.get_name()} tripped", effect) from tripwire(guardrail, verdict)


def _printed(args: ToolArgs, output: Any) -> Any:
    blocks = output if isinstance(output, list) else [output]
    if not any(isinstance(each, _BLOCKS) or _is_text_block(each) for each in blocks):
        return with_files_saved(args, output)
    plain = [each.model_dump(exclude_none=True) if isinstance(each, _BLOCKS) else each for each in blocks]
    return printed_blocks(with_files_saved(args, plain))


def _is_text_block(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"type", "text"} and value["type"] == "text"
