"""Parameters that frameworks inject, with the real frameworks."""

import asyncio
import subprocess
import sys
from dataclasses import dataclass
from functools import partial, wraps
from typing import Annotated, Any, Literal, NewType, TypeVar

import mcp
import pytest
from agents import RunContextWrapper
from agents.tool_context import ToolContext
from fastapi import Depends, Security
from langchain_core.callbacks import CallbackManagerForToolRun, Callbacks
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolArg, InjectedToolCallId
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore
from mcp.server.mcpserver import Context, MCPServer, Resolve
from pydantic import AfterValidator, BaseModel
from pydantic_ai import RunContext
from typing_extensions import TypeAliasType, TypedDict

from scripted_tool import ScriptedTool, ToolArgs
from scripted_tool.server import gateway
from tests.scripted_tool.adapters.test_adapters import agents_loop, langchain_loop, pydantic_loop, scripts
from tests.support.kit import both_entries, run

T = TypeVar("T")


@dataclass
class Deps:
    user: str


class OwnWrapper(RunContextWrapper[Deps]):
    pass


class OwnConfig(RunnableConfig):
    pass


class OwnMarker(InjectedToolArg):
    pass


class Order(BaseModel):
    user: Annotated[str, InjectedToolArg]


class Keywords(TypedDict):
    ctx: RunContextWrapper[Deps]


ALICE, CONFIG = Deps("alice"), {"configurable": {"user": "alice"}}


def build(*functions):
    return ScriptedTool.builder("corner shop").tools(functions).build()


def user_of(ctx):
    if isinstance(ctx, dict):
        return ctx["configurable"]["user"]
    return (ctx.deps if isinstance(ctx, RunContext) else ctx.context).user


def taking(annotation, read=user_of):
    def who(ctx: annotation, note: str = "", **more: Any) -> str:
        """Name the user.

        Args:
            ctx: The caller.
        """
        return read(ctx)

    return who


def decorated(function):
    @wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@pytest.mark.parametrize(
    ("annotation", "context"),
    [
        *((kind, ALICE) for kind in (RunContextWrapper, ToolContext[Deps], RunContext[Deps], ToolRuntime[Deps])),
        (RunContextWrapper[Deps] | None, ALICE),
        (Annotated[RunContextWrapper[Deps], "The caller."] | None, ALICE),
        ("RunContext[Deps]", ALICE),
        (RunContextWrapper["Deps"], ALICE),
        (TypeAliasType("Alias", RunContextWrapper[T], type_params=(T,))[Deps], ALICE),
        (NewType("New", RunContextWrapper), ALICE),
        (TypeVar("Bound", bound=RunContextWrapper), ALICE),
        (Annotated[ToolArgs, "The call."], ALICE),
        (RunContextWrapper[Deps], RunContextWrapper(ALICE)),
        (OwnWrapper, OwnWrapper(ALICE)),
        *((kind, CONFIG) for kind in (RunnableConfig, RunnableConfig | None, OwnConfig)),
        (Runtime[Deps], Runtime(context=ALICE)),
    ],
)
@pytest.mark.parametrize("wrap", [lambda function: function, lambda function: partial(decorated(function))])
def test_the_context_fills_it_and_no_script_can(annotation, context, wrap):
    tool = build(wrap(taking(annotation)))
    assert list(tool.registered_tools()[0].input_schema["properties"]) == ["note"]
    assert "ctx" not in tool.system_prompt() + tool.execute("who --help").stdout
    assert tool.execute("who", context=context).stdout == "alice\n"
    for flags in ("--ctx bob", """--json '{"ctx": {"context": {"user": "bob"}}}'""", "--ctx.context.user bob"):
        result = tool.execute(f"who {flags}", context=context)
        assert result.exit_code == 2 or result.stdout == "alice\n"


@pytest.mark.parametrize(
    "annotation",
    [
        *(Annotated[str, marker] for marker in (InjectedToolArg, InjectedToolArg(), OwnMarker, Resolve(str))),
        *(Annotated[str, Depends(str)], Annotated[str, Security(str)] | None),
        *(list[RunContextWrapper[Deps]], Order, dict[str, Order | None], Keywords),
        "ImportedOnlyForTypeChecking",
    ],
)
def test_what_only_a_framework_can_fill_refuses_the_tool(annotation):
    with pytest.raises(TypeError, match=r"who cannot be a tool: .*(ctx|ImportedOnly)"):
        build(taking(annotation))


def test_a_marker_is_refused_as_a_default_or_on_keywords_until_it_is_bound():
    def who(user: str = Depends(str)):
        return user

    def any_of(**users: Annotated[str, InjectedToolArg]):
        return users

    for function in (who, any_of):
        with pytest.raises(TypeError, match=r"user.*functools\.partial"):
            build(function)
    for bound in (partial(who, user="alice"), decorated(partial(who, user="alice"))):
        tool = ScriptedTool.builder("t").tool(bound, name="who").build()
        assert (tool.execute("who").stdout, tool.execute("who --user bob").exit_code) == ("alice\n", 2)


def test_the_hosts_own_types_of_the_same_names_are_flags():
    @dataclass
    class Context:
        topic: Literal["a", "b"]

    tool = build(taking(Context, lambda ctx: ctx.topic))
    assert tool.execute("who --ctx.topic b").stdout == "b\n"


@both_entries
@pytest.mark.parametrize(
    ("annotation", "context"),
    [
        *((RunContextWrapper[Deps], None), (RunContext[Deps], CONFIG), (RunContext[Deps] | None, "bob")),
        *((kind, ALICE) for kind in (OwnWrapper, RunnableConfig, Context, CallbackManagerForToolRun)),
        *((Annotated[Any, marker], ALICE) for marker in (InjectedState, InjectedState("user"), InjectedStore())),
    ],
)
def test_a_context_of_the_wrong_kind_fails_the_call_before_it_starts(annotation, context, entry):
    [call] = run(entry, build(taking(annotation)), "who", context=context).calls
    assert (call.status, call.effect) == ("error", "none")
    assert call.output.startswith("the host must supply ctx (")


@pytest.mark.parametrize("annotation", [Context, RunContext[Deps], CallbackManagerForToolRun, Callbacks])
def test_an_optional_one_is_none_where_the_run_has_none(annotation):
    assert build(taking(annotation | None, repr)).execute("who").stdout == "None\n"


def test_what_only_a_real_run_has_is_not_made_up():
    result = build(taking(ToolRuntime, lambda ctx: ctx.state.get("user"))).execute("who", context=ALICE)
    assert "has no state" in str(result.calls[0].exception)


@pytest.mark.parametrize("annotation", [ToolContext, RunContext, ToolRuntime, Annotated[str, InjectedToolCallId]])
def test_each_call_has_its_own_id(annotation):
    result = build(taking(annotation, lambda ctx: getattr(ctx, "tool_call_id", ctx))).execute("who; who")
    assert result.stdout.split() == [call.id for call in result.calls]


@pytest.mark.parametrize(
    ("loop", "annotation", "of_the_run", "expected"),
    [
        (agents_loop, ToolContext[Deps], lambda ctx: ctx.agent.name, "clerk"),
        (pydantic_loop, RunContext[Deps], lambda ctx: ctx.prompt, "go"),
        (langchain_loop, ToolRuntime[Deps], lambda ctx: ctx.state["messages"][0].content, "go"),
        (partial(langchain_loop, use_async=True), ToolRuntime[Deps], lambda ctx: len(ctx.state["messages"]), "2"),
    ],
)
def test_under_an_adapter_it_is_that_of_the_agents_run(loop, annotation, of_the_run, expected):
    def as_carol() -> str:
        return inner.execute("who", context=Deps("carol")).stdout

    inner = build(taking(annotation))
    shop = build(taking(annotation, lambda ctx: f"{user_of(ctx)} {of_the_run(ctx)}"), as_carol)
    given = {"run_context" if loop in (agents_loop, pydantic_loop) else "deps": ALICE}
    assert loop(scripts("who; as_carol"), shop=shop, **given).texts == [f"alice {expected}\ncarol\n"]
    assert loop(scripts("who"), shop=shop, context=Deps("dan"), **given).texts == [f"dan {expected}\n"]


@pytest.mark.parametrize("options", [{}, {"context": Deps("dan")}])
def test_langgraphs_state_store_and_config(options):
    def who(
        state: Annotated[dict, InjectedState],
        messages: Annotated[list, InjectedState("messages")],
        store: Annotated[Any, InjectedStore()],
        config: RunnableConfig,
    ) -> list:
        return [list(state), messages[0].content, store is kept, user_of(config)]

    kept = InMemoryStore()
    calls = [{"commands": "who", "runtime": {"state": {"messages": []}}}]
    seen = langchain_loop(calls, shop=build(who), store=kept, run_context={"user": "alice"}, **options)
    assert seen.texts == ['[["messages"],"go",true,"alice"]\n']


def test_an_mcp_context_is_that_of_the_clients_request():
    shop, own = build(taking(Context[Any, Any], lambda ctx: ctx.request_context.params["name"])), MCPServer("own")

    @own.tool()
    async def corner_shop(commands: str, ctx: Context) -> str:
        return (await shop.aexecute(commands, context=ctx)).text()

    async def ask(server):
        async with mcp.Client(server) as client:
            return (await client.call_tool("corner_shop", {"commands": "who"})).content[0].text

    for server in (own, gateway(shop), gateway(shop, per_request=lambda call: {"context": ALICE})):
        assert asyncio.run(ask(server)) == "corner_shop\n"


def test_a_validator_that_raises_leaves_a_write_unmade():
    [call] = build(taking(Annotated[str, AfterValidator({}.__getitem__)])).execute("who --ctx a").calls
    assert (call.effect, call.output) == ("none", "its arguments failed with KeyError; the call was not made")


def test_no_framework_is_imported():
    program = """
import sys
from scripted_tool import ScriptedTool
def f(a: int): ...
ScriptedTool.builder("t").tool(f).build().execute("f --a 1")
print({"agents", "pydantic_ai", "langchain_core", "langgraph", "mcp", "fastapi"} & sys.modules.keys())"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"
