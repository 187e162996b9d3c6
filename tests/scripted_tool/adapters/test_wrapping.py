"""An existing agent's tools behind one script, with each framework's own agent loop and a model that is plain code."""

import asyncio
import json

import pytest

SCRIPT = "refund --amount 5; refund --amount 200; refund --amount 300"


@pytest.fixture
def made():
    return []


@pytest.fixture
def refund(made):
    def refund(amount: int) -> str:
        """Pay money back."""
        made.append(amount)
        return f"paid {amount}"

    return refund


class TestPydanticAI:
    def agent(self, script, *capabilities, **options):
        from pydantic_ai import Agent, DeferredToolRequests, ModelResponse, TextPart, ToolCallPart
        from pydantic_ai.models.function import FunctionModel

        def model(messages, info):
            self.offered = {tool.name: tool.description for tool in info.function_tools}
            if len(messages) > 1:
                return ModelResponse([TextPart(messages[-1].parts[0].content)])
            return ModelResponse([ToolCallPart("run_script", {"commands": script}, "c")])

        return Agent(
            FunctionModel(model), output_type=[str, DeferredToolRequests], capabilities=capabilities, **options
        )

    def run(self, agent, *prompt, **options):
        return asyncio.run(agent.run(*prompt, **options))

    @pytest.mark.parametrize(("answer", "expected"), [(True, [5, 200, 300]), (False, [5])])
    def test_a_mark_comes_up_as_a_deferred_request(self, answer, expected, refund, made):
        from pydantic_ai import DeferredToolResults, FunctionToolset

        from scripted_tool.adapters.pydantic_ai import Scripted

        toolset = FunctionToolset([refund]).approval_required(lambda run, tool, args: args["amount"] > 100)
        agent = self.agent(SCRIPT, Scripted(), toolsets=[toolset])
        asked = self.run(agent, "go")
        assert [each["params"]["amount"] for each in asked.output.metadata["c"]["pending"]] == [200, 300]
        assert (list(self.offered), made) == (["run_script"], [5])
        results = DeferredToolResults(approvals={"c": answer})
        end = self.run(agent, message_history=asked.all_messages(), deferred_tool_results=results)
        assert made == expected and "paid 5" in end.output

    def test_other_capabilities_see_the_real_tools_and_calls(self, refund, made):
        from pydantic_ai import ModelRetry, RunContext
        from pydantic_ai.capabilities import AbstractCapability

        from scripted_tool.adapters.pydantic_ai import Scripted

        class Policy(AbstractCapability):
            async def prepare_tools(self, ctx, tool_defs):
                return [each for each in tool_defs if each.name != "wipe" or ctx.deps == "root"]

            async def before_tool_execute(self, ctx, *, call, tool_def, args):
                if args.get("amount") == 200:
                    raise ModelRetry("against policy")
                return args

        def wipe(run: RunContext[str]):
            return f"wiped by {run.deps}"

        def ask():
            pass

        agent = self.agent(SCRIPT, Policy(), Scripted(keep="ask"), tools=[refund, wipe, ask])
        assert "against policy" in self.run(agent, "go", deps="ann").output and made == [5]
        assert list(self.offered) == ["run_script", "ask"] and "wipe" not in self.offered["run_script"]
        agent = self.agent("wipe", Scripted(), Policy(), tools=[wipe])
        assert self.run(agent, "go", deps="root").output == "wiped by root\n"
        assert "not found" in self.run(agent, "go", deps="ann").output


@pytest.mark.parametrize("is_async", [False, True])
class TestLangChain:
    @pytest.fixture(autouse=True)
    def entry(self, is_async):
        self.is_async = is_async

    def agent(self, script, tools, *middleware):
        from langchain.agents import create_agent
        from langchain_core.language_models import BaseChatModel
        from langchain_core.messages import AIMessage
        from langchain_core.outputs import ChatGeneration, ChatResult
        from langgraph.checkpoint.memory import InMemorySaver

        test = self

        class Model(BaseChatModel):
            _llm_type = property(lambda _: "scripted")

            def bind_tools(self, tools, **_):
                test.offered = [tool.name for tool in tools]
                return self

            def _generate(self, messages, *_, **__):
                calls = [{"name": "run_script", "args": {"commands": script}, "id": "c"}][: len(messages) == 1]
                return ChatResult(
                    generations=[ChatGeneration(message=AIMessage(messages[-1].content, tool_calls=calls))]
                )

        return create_agent(Model(), tools, middleware=middleware, checkpointer=InMemorySaver())

    def run(self, agent, resume=None):
        """The interrupt's value, or else what the model was told."""
        from langgraph.types import Command

        given = {"messages": [("user", "go")]} if resume is None else Command(resume=resume)
        config = {"configurable": {"thread_id": "t"}}
        end = asyncio.run(agent.ainvoke(given, config)) if self.is_async else agent.invoke(given, config)
        return end["__interrupt__"][0].value if "__interrupt__" in end else end["messages"][-1].content

    def reviewed(self, refund, order, decisions=("approve", "edit", "reject"), **options):
        from langchain.agents.middleware import HumanInTheLoopMiddleware

        from scripted_tool.adapters.langchain import Scripted

        rule = {"allowed_decisions": list(decisions), "when": lambda request: request.tool_call["args"]["amount"] > 100}
        return self.agent(
            SCRIPT, [refund], *[HumanInTheLoopMiddleware({"refund": rule}, **options), Scripted()][::order]
        )

    @pytest.mark.parametrize("order", [1, -1])
    def test_a_batched_review_holds(self, order, refund, made):
        agent = self.reviewed(refund, order)
        assert [each["args"]["amount"] for each in self.run(agent)["action_requests"]] == [200, 300]
        assert (self.offered, made) == (["run_script"], [5])
        told = self.run(agent, {"decisions": [{"type": "reject", "message": "too much"}, {"type": "approve"}]})
        assert made == [5, 300] and "too much" in told

    def test_a_call_that_may_not_be_approved_is_denied(self, refund, made):
        assert "may not approve" in self.run(self.reviewed(refund, 1, ["edit"])) and made == [5]

    @pytest.mark.parametrize("order", [1, -1])
    def test_a_review_for_each_call_holds(self, order, refund, made):
        agent = self.reviewed(refund, order, interrupt_mode="per_call")
        assert (self.run(agent)["args"], made) == ({"amount": 200}, [5])
        edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"amount": 150}}}
        assert (self.run(agent, edit)["args"], made) == ({"amount": 300}, [5, 150])
        assert "rejected" in self.run(agent, {"type": "reject"}) and made == [5, 150]

    def test_an_interrupt_in_a_tool_gets_its_own_answer(self):
        from langchain_core.tools import tool
        from langgraph.types import interrupt

        from scripted_tool import ScriptedTool
        from scripted_tool.adapters.langchain import Scripted

        @tool
        def ask(what: str):
            """Ask."""
            return interrupt(what)

        base = ScriptedTool.builder("run_script").tool(ask, name="own").build()
        agent = self.agent("ask --what a; own --what b; ask --what c", [ask], Scripted(base))
        assert [self.run(agent, answer) for answer in (None, "1", "2", "3")] == ["a", "b", "c", "1\n2\n3\n"]

    def test_other_middleware_sees_the_real_tools_and_calls(self, refund, made):
        from langchain.agents.middleware import AgentMiddleware, ToolRetryMiddleware
        from langgraph.prebuilt import ToolRuntime
        from langgraph.types import Command

        from scripted_tool.adapters.langchain import Scripted

        class Hiding(AgentMiddleware):
            def wrap_model_call(self, request, handler):
                return handler(request.override(tools=[each for each in request.tools if each.name != "refund"]))

            async def awrap_model_call(self, request, handler):
                return await self.wrap_model_call(request, handler)

        def asked(runtime: ToolRuntime):
            """What was asked."""
            return runtime.state["messages"][0].content

        def broken():
            """Fail."""
            raise KeyError

        def leave() -> Command:
            """Go elsewhere."""

        middleware = ToolRetryMiddleware(max_retries=0), Hiding(), Scripted()
        told = self.run(self.agent("asked; broken || true; help", [refund, asked, broken, leave], *middleware))
        assert told.startswith("go\n") and "1 write may have taken effect" in told and "refund" not in told
        assert (self.offered, made) == (["run_script", "leave"], [])


class TestOpenAIAgents:
    def run(self, agent, given, script=SCRIPT):
        from agents import Model, ModelResponse, RunConfig, Runner, Usage
        from agents.testing import assistant_message, function_call

        class Plain(Model):
            stream_response = None

            async def get_response(self, system_instructions, input, *_, **__):
                call = function_call("run_script", {"commands": script}, call_id="c")
                return ModelResponse(
                    [assistant_message(input[-1]["output"]) if len(input) > 1 else call], Usage(), None
                )

        return asyncio.run(Runner.run(agent, given, run_config=RunConfig(model=Plain(), tracing_disabled=True)))

    def test_a_mark_comes_up_as_an_interruption(self, refund, made):
        from agents import Agent, function_tool

        from scripted_tool.adapters.openai_agents import scripted

        async def is_large(run, params, call_id):
            return params["amount"] > 100

        helper = Agent(name="helper").as_tool("helper", "Helps.")
        agent = scripted(Agent(name="clerk", tools=[function_tool(refund, needs_approval=is_large), helper]))
        assert [tool.name for tool in agent.tools] == ["run_script", "helper"]
        asked = self.run(agent, "go")
        assert ([json.loads(each.arguments)["amount"] for each in asked.interruptions], made) == ([200, 300], [5])
        state = asked.to_state()
        state.reject(asked.interruptions[0])
        state.approve(asked.interruptions[1])
        assert "paid 300" in self.run(agent, state).final_output and made == [5, 300]

    def test_a_tripwire_ends_the_run(self, refund, made):
        from agents import Agent, ToolGuardrailFunctionOutput, ToolInputGuardrailTripwireTriggered, function_tool
        from agents import tool_input_guardrail as guardrail

        from scripted_tool.adapters.openai_agents import scripted

        def check(data):
            is_bad = "200" in data.context.tool_arguments
            return ToolGuardrailFunctionOutput.raise_exception() if is_bad else ToolGuardrailFunctionOutput.allow()

        agent = scripted(Agent(name="clerk", tools=[function_tool(refund, tool_input_guardrails=[guardrail(check)])]))
        with pytest.raises(ToolInputGuardrailTripwireTriggered):
            self.run(agent, "go", SCRIPT.replace(";", " || true;"))
        assert made == [5]

    def test_an_agent_that_stops_for_approval_is_no_success(self, refund, made):
        from agents import Agent, RunConfig, function_tool
        from agents.testing import ScriptedModel, function_call

        from tests.support.native_kit import built, only_call

        model = ScriptedModel([[function_call("refund", {"amount": 1}, call_id="r")]])
        helper = Agent(name="helper", model=model, tools=[function_tool(refund, needs_approval=True)])
        tool = built(helper.as_tool("helper", "Helps.", run_config=RunConfig(tracing_disabled=True)))
        status, _, output = only_call(tool, "helper --input go")
        assert (status, made) == ("unknown", []) and "stopped for an approval" in output
