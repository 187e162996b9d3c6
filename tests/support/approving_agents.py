"""Each framework's approval, as its users write it. An agent keeps nothing between steps but files in its directory.

`python -m tests.support.approving_agents FRAMEWORK DIRECTORY STEP...` takes steps in a process of their own.
"""

import asyncio
import json
import sys
from pathlib import Path

from scripted_tool import NeedsInput, Pause, RunStore, ScriptedTool, Tool, ToolDef

#: The second refund depends on the first one's receipt, so it cannot be foreseen.
DEPENDENT = "refund --amount 5; n=$(refund --amount 200 | jq .receipt); refund --amount $((n + 300))"
SEATS = {"type": "object", "properties": {"seat": {"type": "string"}}, "required": ["seat"]}


def over_100(request):
    return request.params.get("amount", 0) <= 100 or Pause("needs a manager")


class Clerk:
    """`start` and `answer` give the calls that now wait, as (name, arguments), or else what the model was told.

    `answer` takes True or a reason for each call of the pause with that number, by default the latest.
    """

    def __init__(self, directory, scripts=(DEPENDENT,), *, store=None, approve=over_100, conversation="ours"):
        self.directory, self.scripts, self.conversation = Path(directory), scripts, conversation
        builder = ScriptedTool.builder("shop").tool(self.refund).approve(approve)
        builder.tool(Tool(ToolDef("book", "Book a seat."), self.book, asks_for_input=True))
        self.shop = builder.store(store or RunStore(self.directory / "runs.db")).build()

    def refund(self, amount: int) -> dict:
        """Pay money back."""
        with (self.directory / "refunds").open("a") as file:
            print(amount, file=file)
        return {"receipt": len(self.made)}

    def book(self, args):
        if not args.inputs:
            raise NeedsInput("Which seat?", SEATS)
        return args.inputs[0].content

    @property
    def made(self):
        path = self.directory / "refunds"
        return [int(line) for line in path.read_text().split()] if path.exists() else []

    def save(self, state):
        (self.directory / f"{self.conversation}-{len(self._states())}.json").write_text(json.dumps(state))

    def load(self, number):
        return json.loads(self._states()[number].read_text())

    def _states(self):
        return sorted(self.directory.glob(f"{self.conversation}-*.json"))


class LangChain(Clerk):
    def start(self):
        return self.invoke({"messages": [("user", "go")]})

    def answer(self, *answers, number=-1):
        from langgraph.types import Command

        decisions = [{"type": "approve"} if each is True else {"type": "reject", "message": each} for each in answers]
        return self.invoke(Command(resume={self.load(number)["id"]: {"decisions": decisions}}))

    def respond(self, content):
        from langgraph.types import Command

        return self.invoke(Command(resume={"type": "respond", "message": content}))

    def agent(self, checkpointer, **options):
        from langchain.agents import create_agent
        from langchain_core.language_models import BaseChatModel
        from langchain_core.messages import AIMessage
        from langchain_core.outputs import ChatGeneration, ChatResult

        from scripted_tool.adapters.langchain import as_tool

        scripts = self.scripts

        class Model(BaseChatModel):
            _llm_type = property(lambda _: "scripted")

            def bind_tools(self, tools, **_):
                return self

            def _generate(self, messages, *_, **__):
                told = [each.content for each in messages if each.type == "tool"]
                calls = [{"name": "shop", "args": {"commands": each}, "id": "c"} for each in scripts[len(told) :][:1]]
                return ChatResult(generations=[ChatGeneration(message=AIMessage("".join(told), tool_calls=calls))])

        return create_agent(Model(), tools=[as_tool(self.shop)], checkpointer=checkpointer, **options)

    def run(self, given, config):
        from langgraph.checkpoint.sqlite import SqliteSaver

        with SqliteSaver.from_conn_string(str(self.directory / "graph.db")) as saver:
            return self.agent(saver).invoke(given, config)

    def invoke(self, given):
        end = self.run(given, {"configurable": {"thread_id": self.conversation}})
        if "__interrupt__" not in end:
            return end["messages"][-1].content
        [self.interrupt] = end["__interrupt__"]
        self.save({"id": self.interrupt.id})
        return [[each["name"], each["args"]] for each in self.interrupt.value["action_requests"]]


class AsyncLangChain(LangChain):
    def run(self, given, config):
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        async def run():
            async with AsyncSqliteSaver.from_conn_string(str(self.directory / "graph.db")) as saver:
                return await self.agent(saver).ainvoke(given, config)

        return asyncio.run(run())


class PydanticAI(Clerk):
    def start(self):
        return self.run("go", conversation_id=self.conversation)

    def answer(self, *answers, number=-1):
        from pydantic_ai import ToolDenied

        if len(set(answers)) == 1:
            return self.resume(number, approvals={"c": answers[0] is True or ToolDenied(answers[0])})
        each = dict(zip(self.load(number)["ids"], answers, strict=True))
        return self.resume(number, approvals={"c": True}, metadata={"c": {"answers": each}})

    def respond(self, content):
        return self.resume(approvals={"c": True}, metadata={"c": {"answers": {self.load(-1)["ids"][0]: content}}})

    def resume(self, number=-1, **results):
        from pydantic_ai import DeferredToolResults, ModelMessagesTypeAdapter

        history = ModelMessagesTypeAdapter.validate_json(self.load(number)["history"])
        return self.run(message_history=history, deferred_tool_results=DeferredToolResults(**results))

    def tool(self):
        from scripted_tool.adapters.pydantic_ai import as_tool

        return as_tool(self.shop)

    def run(self, *prompt, **options):
        from pydantic_ai import Agent, DeferredToolRequests, ModelResponse, TextPart, ToolCallPart
        from pydantic_ai.models.function import FunctionModel

        def model(messages, _):
            told = [part.content for each in messages for part in each.parts if part.part_kind == "tool-return"]
            calls = [ToolCallPart("shop", {"commands": each}, "c") for each in self.scripts[len(told) :][:1]]
            return ModelResponse(calls or [TextPart("".join(told))])

        agent = Agent(FunctionModel(model), tools=[self.tool()], output_type=[str, DeferredToolRequests])
        result = asyncio.run(agent.run(*prompt, **options))
        if isinstance(result.output, str):
            return result.output
        pending = result.output.metadata["c"]["pending"]
        self.save({"history": result.all_messages_json().decode(), "ids": [each["id"] for each in pending]})
        return [[each["name"], each["params"]] for each in pending]


class OpenAIAgents(Clerk):
    def start(self):
        return asyncio.run(self.run(self.agent(), "go"))

    def answer(self, *answers, number=-1):
        def decide(state):
            for item, each in zip(state.get_interruptions(), answers, strict=True):
                state.approve(item) if each is True else state.reject(item, rejection_message=each)

        return self.resume(decide, number)

    def respond(self, content):
        from scripted_tool.adapters.openai_agents import respond

        return self.resume(lambda state: respond(state, state.get_interruptions()[0], content))

    def resume(self, decide, number=-1):
        from agents import RunState

        async def resume():
            agent = self.agent()
            state = await RunState.from_string(agent, self.load(number))
            decide(state)
            return await self.run(agent, state)

        return asyncio.run(resume())

    def agent(self):
        from agents import Agent

        from scripted_tool.adapters.openai_agents import as_tool

        return Agent(name="clerk", tools=[as_tool(self.shop)])

    async def run(self, agent, given):
        from agents import Model, ModelResponse, RunConfig, Runner, Usage
        from agents.testing import assistant_message, function_call

        scripts = self.scripts

        class Scripted(Model):
            stream_response = None

            async def get_response(self, system_instructions, input, *_, **__):
                told = [each["output"] for each in input if each.get("type") == "function_call_output"]
                # This SDK refuses an id that comes twice in one run.
                calls = [function_call("shop", {"commands": each}, call_id=f"c{len(told)}") for each in scripts]
                return ModelResponse(calls[len(told) :][:1] or [assistant_message("".join(told))], Usage(), None)

        config = RunConfig(model=Scripted(), tracing_disabled=True, group_id=self.conversation)
        result = await Runner.run(agent, given, run_config=config)
        if not result.interruptions:
            return result.final_output
        self.save(result.to_state().to_string())
        return [[each.name, json.loads(each.arguments)] for each in result.interruptions]


class OpenAILoop(Clerk):
    def start(self):
        return self.go_on([], None)

    def answer(self, *answers, number=-1):
        state = self.load(number)
        return self.go_on(state["told"], (state["run_id"], dict(zip(state["ids"], answers, strict=True))))

    def respond(self, content):
        return self.answer(content)

    def go_on(self, told, resumed):
        from openai.types.responses import ResponseFunctionToolCall

        from scripted_tool.adapters.openai import Handler

        handler = Handler(self.shop, owner=self.conversation)
        for script in self.scripts[len(told) :]:
            arguments = json.dumps({"commands": script})
            call = ResponseFunctionToolCall(type="function_call", call_id="c", name="shop", arguments=arguments)
            output, resumed = handler.resume(call, *resumed) if resumed else handler.answer(call), None
            if output.paused:
                self.save({"told": told, "run_id": output.run_id, "ids": [each.id for each in output.pending]})
                return [[each.name, each.params] for each in output.pending]
            told.append(output["output"])
        return "".join(told)


CLERKS = {each.__name__: each for each in (LangChain, AsyncLangChain, PydanticAI, OpenAIAgents, OpenAILoop)}

if __name__ == "__main__":
    clerk = CLERKS[sys.argv[1]](sys.argv[2])
    steps = [clerk.start() if step == "start" else clerk.answer(True, number=int(step)) for step in sys.argv[3:]]
    print(json.dumps(steps))
