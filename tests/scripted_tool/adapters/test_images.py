"""A wrapped agent's own tool takes a picture, a person allows that, and the model sees it."""

import asyncio

import pytest

from tests.support.pictures import BASE64, DATA_URL, PNG

ARGUMENTS = {"commands": "shot; attach /tmp/files/*"}


@pytest.mark.parametrize("is_allowed", [True, False])
def test_pydantic_ai(is_allowed):
    from pydantic_ai import (
        Agent,
        BinaryContent,
        DeferredToolRequests,
        DeferredToolResults,
        ModelResponse,
        TextPart,
        Tool,
        ToolCallPart,
    )
    from pydantic_ai.models.function import FunctionModel

    from scripted_tool.adapters.pydantic_ai import Scripted

    image, seen = BinaryContent(PNG, media_type="image/png"), []

    def model(messages, _):
        seen.append(messages[-1].parts[0])
        call = ToolCallPart("run_script", {"commands": f"{ARGUMENTS['commands']}; pay"}, "c")
        return ModelResponse([TextPart("done") if len(messages) > 1 else call])

    tools = [Tool(lambda: image, name="shot"), Tool(lambda: "paid", name="pay", requires_approval=True)]
    agent = Agent(FunctionModel(model), tools=tools, capabilities=[Scripted()], output_type=[str, DeferredToolRequests])
    history = asyncio.run(agent.run("go")).all_messages()
    results = DeferredToolResults(approvals={"c": is_allowed})
    asyncio.run(agent.run(message_history=history, deferred_tool_results=results))
    assert [each.data for each in seen[-1].files] == [PNG]
    assert ("paid" in seen[-1].content[0]) is is_allowed


def test_langchain():
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.tools import StructuredTool
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    from scripted_tool.adapters.langchain import Scripted

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **_):
            return self

    image = {"type": "image", "base64": BASE64, "mime_type": "image/png"}
    shot = StructuredTool.from_function(lambda: [image], name="shot", description="Take one.")
    turns = [AIMessage("", tool_calls=[{"name": "run_script", "args": ARGUMENTS, "id": "c"}]), "done"]
    middleware = [HumanInTheLoopMiddleware({"shot": True}), Scripted()]
    agent = create_agent(Model(messages=iter(turns)), [shot], middleware=middleware, checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "t"}}
    assert "__interrupt__" in agent.invoke({"messages": [("user", "go")]}, config)
    end = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)
    assert end["messages"][-2].content[1:] == [image]


def test_openai_agents():
    from agents import Agent, RunConfig, Runner, ToolOutputImage, function_tool
    from agents.testing import ScriptedModel, assistant_message, function_call

    from scripted_tool.adapters.openai_agents import scripted

    shot = function_tool(lambda: ToolOutputImage(image_url=DATA_URL), name_override="shot", needs_approval=True)
    model = ScriptedModel([[function_call("run_script", ARGUMENTS, call_id="c")], [assistant_message("done")]])
    agent, config = scripted(Agent(name="clerk", model=model, tools=[shot])), RunConfig(tracing_disabled=True)
    asked = asyncio.run(Runner.run(agent, "go", run_config=config))
    state = asked.to_state()
    state.approve(*asked.interruptions)
    asyncio.run(Runner.run(agent, state, run_config=config))
    assert model.calls[-1].input[-1]["output"][1:] == [{"type": "input_image", "image_url": DATA_URL}]
