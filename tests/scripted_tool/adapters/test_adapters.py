"""Each adapter, through its framework's own agent loop, with a model that follows a script."""

import asyncio
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from itertools import count

import httpx2
import pytest
from fastapi import FastAPI

from scripted_tool import Limits, ScriptedTool, ToolDef, Workspace
from scripted_tool.adapters import Offer
from tests.support.paths import ROOT
from tests.support.pictures import BASE64, DATA_URL, DRAW, PNG
from tests.support.serving import served

EXAMPLE = ROOT / "examples" / "agent.py"
NAME = "corner_shop"


def price(item: str) -> dict:
    """Look up a price."""
    return {"item": item, "price": 3}


def refund(amount: int) -> str:
    """Pay money back."""
    return f"refunded {amount}"


SHOP = (
    ScriptedTool.builder("corner shop")
    .tool(price, read_only=True)
    .tool(refund)
    .tool(ToolDef("whose", "Show the context.", read_only=True), lambda args: args.context)
    .build()
)


@dataclass
class Seen:
    """What reached the model. `errors` is None where the protocol has no such mark."""

    name: str
    description: str
    schema: dict | None
    texts: list[str]
    errors: list[bool] | None = None


def mocked(kind, model, requests):
    """A real SDK client, whose requests go to `model` and never to a socket."""

    def respond(request):
        requests.append(json.loads(request.content))
        return httpx2.Response(200, json=model(len(requests) - 1))

    http = httpx2.AsyncClient if kind.__name__.startswith("Async") else httpx2.Client
    return kind(api_key="none", base_url="http://127.0.0.1", http_client=http(transport=httpx2.MockTransport(respond)))


def anthropic_message(calls, turn, name=NAME):
    calling = turn < len(calls)
    block = {"type": "text", "text": "done"}
    if calling:
        block = {"type": "tool_use", "id": f"call{turn}", "name": name, "input": calls[turn]}
    return {
        "id": f"message{turn}",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [block],
        "stop_reason": "tool_use" if calling else "end_turn",
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def anthropic_loop(calls, *, use_async=False, **options):
    from anthropic import Anthropic, AsyncAnthropic

    from scripted_tool.adapters.anthropic import as_async_tool, as_tool

    requests = []
    client = mocked(AsyncAnthropic if use_async else Anthropic, partial(anthropic_message, calls), requests)
    tool = (as_async_tool if use_async else as_tool)(SHOP, **options)
    messages = [{"role": "user", "content": "go"}]
    ending = client.beta.messages.tool_runner(model="scripted", max_tokens=9, tools=[tool], messages=messages)
    last = asyncio.run(ending.until_done()) if use_async else ending.until_done()
    assert last.content[0].text == "done"
    [entry] = requests[0]["tools"]
    results = [request["messages"][-1]["content"][0] for request in requests[1:]]
    texts, errors = [each["content"] for each in results], [each.get("is_error", False) for each in results]
    return Seen(entry["name"], entry["description"], entry["input_schema"], texts, errors)


def openai_response(calls, turn, freeform=False):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "", "annotations": []}]}
    if turn < len(calls):
        item = {"type": "function_call", "call_id": f"call{turn}", "name": NAME, "arguments": json.dumps(calls[turn])}
        if freeform:
            item = {"type": "custom_tool_call", "call_id": f"call{turn}", "name": NAME, "input": calls[turn]}
    output = [{"id": f"item{turn}", "status": "completed", **item}]
    return {"id": f"response{turn}", "object": "response", "status": "completed", "model": "scripted", "output": output}


def openai_runner_loop(calls, *, use_async=False, **options):
    from openai import AsyncOpenAI, OpenAI
    from openai.lib.responses_tool_runner import AsyncResponsesToolRunner, ResponsesToolRunner

    from scripted_tool.adapters.openai import as_async_tool, as_tool

    requests = []
    client = mocked(AsyncOpenAI if use_async else OpenAI, partial(openai_response, calls), requests)
    params = {"model": "scripted", "input": "go"}
    if use_async:
        asyncio.run(AsyncResponsesToolRunner(functions=[as_async_tool(SHOP, **options)]).run(client, params))
    else:
        ResponsesToolRunner(functions=[as_tool(SHOP, **options)]).run(client, params)
    [entry] = requests[0]["tools"]
    texts = [request["input"][-1]["output"] for request in requests[1:]]
    return Seen(entry["name"], entry["description"], entry["parameters"], texts)


def openai_responses_loop(calls, *, freeform=False, **options):
    from openai import OpenAI

    from scripted_tool.adapters.openai import Handler

    requests, items, handler = [], [], Handler(SHOP, freeform=freeform, **options)
    client = mocked(OpenAI, partial(openai_response, calls, freeform=freeform), requests)
    create = partial(client.responses.create, model="scripted", input=items, tools=[handler.responses_tool])
    while (item := create().output[0]).type != "message":
        items += [item, asyncio.run(handler.aanswer(item))]
    [entry], results = requests[0]["tools"], requests[-1]["input"][1::2]
    kind = "custom_tool_call_output" if freeform else "function_call_output"
    assert [(each["type"], each["call_id"]) for each in results] == [(kind, f"call{n}") for n in range(len(calls))]
    return Seen(entry["name"], entry["description"], entry.get("parameters"), [each["output"] for each in results])


def openai_chat_loop(calls, *, freeform=False, **options):
    from openai import OpenAI

    from scripted_tool.adapters.openai import Handler

    kind = "custom" if freeform else "function"

    def model(turn):
        message = {"role": "assistant", "content": "done"}
        if turn < len(calls):
            sent = {"input": calls[turn]} if freeform else {"arguments": json.dumps(calls[turn])}
            message["tool_calls"] = [{"id": f"call{turn}", "type": kind, kind: {"name": NAME, **sent}}]
        return {"id": "chat", "object": "chat.completion", "choices": [{"index": 0, "message": message}]}

    requests, messages, handler = [], [], Handler(SHOP, freeform=freeform, **options)
    client = mocked(OpenAI, model, requests)
    create = partial(client.chat.completions.create, model="scripted", messages=messages, tools=[handler.chat_tool])
    while (message := create().choices[0].message).tool_calls:
        messages += [message, *map(handler.answer, message.tool_calls)]
    entry, results = requests[0]["tools"][0][kind], requests[-1]["messages"][1::2]
    assert [each["tool_call_id"] for each in results] == [f"call{turn}" for turn in range(len(calls))]
    return Seen(entry["name"], entry["description"], entry.get("parameters"), [each["content"] for each in results])


def agents_loop(calls, *, shop=SHOP, run_context=None, **options):
    from agents import Agent, RunConfig, Runner
    from agents.testing import ScriptedModel, assistant_message, function_call

    from scripted_tool.adapters.openai_agents import as_tool

    steps = [[function_call(NAME, call, call_id=f"call{turn}")] for turn, call in enumerate(calls)]
    model = ScriptedModel([*steps, [assistant_message("done")]])
    agent = Agent(name="clerk", model=model, tools=[as_tool(shop, **options)])
    run = Runner.run(agent, "go", context=run_context, run_config=RunConfig(tracing_disabled=True))
    assert asyncio.run(run).final_output == "done"
    [entry] = model.first_call.tools
    texts = [call.input[-1]["output"] for call in model.calls[1:]]
    return Seen(entry.name, entry.description, entry.params_json_schema, texts)


def pydantic_loop(calls, *, shop=SHOP, run_context=None, **options):
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from scripted_tool.adapters.pydantic_ai import as_tool

    received = []

    def model(messages, info):
        turn = len(received)
        received.append((messages[-1].parts[0], *info.function_tools))
        return ModelResponse(parts=[ToolCallPart(NAME, calls[turn]) if turn < len(calls) else TextPart("done")])

    agent = Agent(FunctionModel(model), tools=[as_tool(shop, **options)])
    assert asyncio.run(agent.run("go", deps=run_context)).output == "done"
    entry, parts = received[0][1], [part for part, _ in received[1:]]
    texts, errors = [part.content for part in parts], [part.outcome == "failed" for part in parts]
    return Seen(entry.name, entry.description, entry.parameters_json_schema, texts, errors)


def langchain_loop(calls, *, shop=SHOP, use_async=False, run_context=None, deps=None, store=None, **options):
    from langchain.agents import create_agent
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.utils.function_calling import convert_to_openai_tool

    from scripted_tool.adapters.langchain import as_tool

    entries = []

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **_):
            entries.extend(convert_to_openai_tool(tool)["function"] for tool in tools)
            return self

    turns = [AIMessage("", tool_calls=[{"name": NAME, "args": call, "id": f"c{n}"}]) for n, call in enumerate(calls)]
    agent = create_agent(Model(messages=iter([*turns, "done"])), tools=[as_tool(shop, **options)], store=store)
    start = {"messages": [("user", "go")]}, {"configurable": run_context or {}}
    end = asyncio.run(agent.ainvoke(*start, context=deps)) if use_async else agent.invoke(*start, context=deps)
    messages = end["messages"]
    assert messages[-1].content == "done"
    results, entry = [message for message in messages if message.type == "tool"], entries[0]
    texts, errors = [each.content for each in results], [each.status == "error" for each in results]
    return Seen(entry["name"], entry["description"], entry["parameters"], texts, errors)


LOOPS = {
    "anthropic": anthropic_loop,
    "anthropic-async": partial(anthropic_loop, use_async=True),
    "openai-runner": openai_runner_loop,
    "openai-runner-async": partial(openai_runner_loop, use_async=True),
    "openai-responses": openai_responses_loop,
    "openai-chat": openai_chat_loop,
    "openai-agents": agents_loop,
    "pydantic-ai": pydantic_loop,
    "langchain": langchain_loop,
    "langchain-async": partial(langchain_loop, use_async=True),
}
every_loop = pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)


def scripts(*texts):
    return [{"commands": text} for text in texts]


@every_loop
def test_the_model_is_told_of_the_tools_and_reads_each_result(loop):
    failing = ["refund --amount 5; price", "refund --amount 5; exit 3", "echo 'open"]
    seen = loop(scripts("price --item 'thé' | jq -r .item", *failing, "true"))
    assert (seen.name, seen.description, seen.schema) == (NAME, SHOP.description(), SHOP.input_schema())
    assert seen.texts == ["thé\n", *(SHOP.execute(script).text() for script in failing), "(no output)"]
    assert "ran; do not repeat" in seen.texts[2]
    assert seen.errors in (None, [False, True, True, True, False])


def image_block(name):
    from pydantic_ai import BinaryContent

    if name.startswith("anthropic"):
        return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": BASE64}}
    if name.startswith("langchain"):
        return {"type": "image", "base64": BASE64, "mime_type": "image/png"}
    if name == "pydantic-ai":
        return BinaryContent(PNG, media_type="image/png")
    return {"type": "input_image", "image_url": DATA_URL} | ({} if name == "openai-agents" else {"detail": "auto"})


@pytest.mark.parametrize("name", LOOPS)
def test_the_model_sees_an_attached_image_or_is_told_why_not(name):
    large = "head -c 3750000 /dev/zero >> a.png; echo 1 > b.csv; attach a.png b.csv"
    seen = LOOPS[name](scripts(f"{DRAW}attach a.png", f"{DRAW}attach a.png; exit 3", DRAW + large))
    *shown, refused = seen.texts
    assert seen.errors in (None, [False, True, False])
    assert "[note] not shown to you, since only" in refused and refused.endswith(": a.png, b.csv\n")
    for content in shown:
        if name == "openai-chat":
            assert content.endswith("[note] not shown to you, since only text can be: a.png\n")
        else:
            assert "[attached] a.png" in str(content[0])
            assert content[1:] == [image_block(name)]


@every_loop
def test_bad_arguments_get_a_clear_message_and_the_agent_goes_on(loop):
    calls = {
        '"commands" must be a string, not 5': {"commands": 5},
        '"commands" must be a string, not ["ls"]': {"commands": ["ls"]},
        '"commands" is missing': {},
        'unknown argument "command"': {"command": "ls"},
        'unknown argument "self"': {"commands": "refund --amount 1", "self": 1, "run": 2},
        'unknown argument "config"': {"commands": "refund --amount 1", "config": 1},
    }
    events = []
    seen = loop(list(calls.values()), on_event=events.append)
    assert seen.texts == [f'{problem}; send {{"commands": "<bash script>"}}\nnothing was run' for problem in calls]
    assert not events
    assert seen.errors is None or all(seen.errors)


@every_loop
def test_options_reach_the_description_and_every_run(loop):
    options = {"limits": Limits(max_tool_calls=1), "context": "Ingrid", "workspace": Workspace()}
    seen = loop(scripts("whose > kept", "cat kept", "whose; whose"), **options)
    assert seen.texts[1] == "Ingrid\n"
    assert "max_tool_calls (1)" in seen.texts[2]
    assert "1 tool call" in seen.description
    assert "Nothing lasts" not in seen.description


@pytest.mark.parametrize("loop", [agents_loop, pydantic_loop])
def test_callbacks_get_the_agents_context(loop):
    assert loop(scripts("whose"), run_context="Amara").texts == ["Amara\n"]


@pytest.mark.parametrize("use_async", [False, True])
def test_callbacks_get_langchains_config(use_async):
    from scripted_tool.adapters.langchain import as_tool

    who = ToolDef("who", "Name the user.")
    tool = as_tool(ScriptedTool.builder("t").tool(who, lambda args: args.context["configurable"]["user"]).build())
    call = {"commands": "who"}, {"configurable": {"user": "Amara"}}
    assert (asyncio.run(tool.ainvoke(*call)) if use_async else tool.invoke(*call)) == "Amara\n"


@pytest.mark.parametrize("loop", [openai_responses_loop, openai_chat_loop])
def test_a_freeform_tool_takes_the_script_itself(loop):
    seen = loop(['echo "a\\b"', "{ echo c; }"], freeform=True)
    assert (seen.schema, seen.texts) == (None, ["a\\b\n", "c\n"])


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ('{"commands": "ls', "the arguments are not valid JSON: Unterminated string"),
        ("[" * 100_000, "the arguments are not valid JSON"),
        ('"ls"', 'the arguments must be an object, not "ls"'),
        (None, "the arguments must be an object, not null"),
        ('{"\\ud800": 1}', 'unknown argument "?"'),
    ],
    ids=range(5),
)
def test_arguments_that_are_no_object(arguments, problem):
    reply = Offer(SHOP).answer(arguments)
    assert reply.is_error
    assert reply.text.startswith(problem)


def test_names_are_those_that_providers_take():
    assert Offer(ScriptedTool.builder("Café.orders " + "x" * 99).build()).name == "Cafe_orders_" + "x" * 52
    assert Offer(SHOP, name="till").name == "till"
    with pytest.raises(ValueError, match="cannot name a tool"):
        Offer(SHOP, name="a b")


def test_the_hosts_mistakes_raise_at_once():
    with pytest.raises(TypeError, match="not ScriptedToolBuilder"):
        Offer(ScriptedTool.builder("t"))
    with pytest.raises(TypeError, match="unknown option 'limit'"):
        Offer(SHOP, limit=Limits())


@pytest.mark.parametrize(
    ("module", "missing"),
    [
        *(("anthropic", "anthropic"), ("openai", "openai"), ("openai_agents", "agents")),
        *(("pydantic_ai", "pydantic_ai"), ("langchain", "langchain_core")),
    ],
)
def test_a_missing_framework_gives_the_install_command(module, missing):
    program = f"import sys; sys.modules[{missing!r}] = None; import scripted_tool.adapters.{module}"
    failure = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert failure.endswith(f"pip install 'scripted-tool[{module.replace('_', '-')}]'\n")


def run_example(**env):
    env = {**{name: value for name, value in os.environ.items() if not name.startswith("ANTHROPIC_")}, **env}
    return subprocess.run([sys.executable, EXAMPLE], env=env, capture_output=True, text=True)


@pytest.mark.slow
def test_the_example_works_the_shop():
    app, calls = FastAPI(), scripts("create_discount --user-id 1 --percent 15 | jq -r .code")

    turns = count()

    @app.post("/v1/messages")
    def model():
        return anthropic_message(calls, next(turns), "shop")

    with served(app) as url:
        ending = run_example(ANTHROPIC_API_KEY="none", ANTHROPIC_BASE_URL=url, NO_PROXY="127.0.0.1")
    assert ending.stdout.startswith(f"$ {calls[0]['commands']}\nSAVE15-U1\n\ndone\n"), ending.stderr
    assert ending.stdout.endswith("[{'code': 'SAVE15-U1', 'user_id': 1, 'percent': 15}]\n")


@pytest.mark.slow
def test_the_example_asks_for_a_key():
    assert run_example().stderr.startswith("Set ANTHROPIC_API_KEY")


def test_langchain_takes_a_bare_script():
    from scripted_tool.adapters.langchain import as_tool

    assert as_tool(SHOP).invoke("echo a") == asyncio.run(as_tool(SHOP).ainvoke("echo a")) == "a\n"


def test_a_path_is_not_a_workspace():
    with pytest.raises(TypeError, match=r"Workspace\(storage=DIR"):
        Offer(SHOP, workspace="store")


def test_the_package_leads_to_each_framework():
    program = "from scripted_tool import adapters; print(adapters.langchain.__all__); adapters.as_tool"
    ending = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ending.stdout == "['Scripted', 'as_tool']\n" and "adapters.FRAMEWORK, one of: anthropic" in ending.stderr
