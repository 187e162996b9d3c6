import dataclasses
import itertools

import pytest

import scripted_tool
from scripted_tool import Limits, ScriptedTool, Tool, ToolDef
from tests.support.kit import INTEGER, array, echo, record, single


def builder():
    return ScriptedTool.builder("test")


def test_public_names():
    assert {"Limits", "ScriptedTool", "ScriptedToolBuilder", "ToolArgs", "ToolDef", "ToolError"} <= set(
        scripted_tool.__all__
    )
    assert all(hasattr(scripted_tool, name) for name in scripted_tool.__all__)


@pytest.mark.parametrize("name", ["", "a b", "a/b", "-a", "a=b", "a\n", "$a", "echo", "jq", "cd", "if", "help"])
def test_unusable_names(name):
    with pytest.raises(ValueError, match="name"):
        builder().tool(ToolDef(name, ""), echo)


def test_duplicates_up_to_hyphens():
    first = builder().tool(ToolDef("get_user", ""), echo)
    with pytest.raises(ValueError, match="already a tool named 'get_user'"):
        first.tool(ToolDef("get-user", ""), echo)


def test_either_spelling_of_a_name_works():
    tool = builder().tool(ToolDef("a-b_c", ""), echo).build()
    assert [call.name for call in tool.execute("a_b-c; a-b-c; a_b_c").calls] == ["a-b_c"] * 3


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        ({"type": "objekt"}, "not a JSON type"),
        ({"type": "array"}, "must describe an object"),
        (record(a={"type": "int"}), "#/properties/a/type"),
        (record(a="integer"), "not a schema"),
        (record(a=array({"minimum": "1"})), "#/properties/a/items/minimum"),
        (record(a={"anyOf": []}), "anyOf"),
        (record(a={"pattern": "("}), "invalid pattern"),
        (record(a={"multipleOf": 0}), "multipleOf"),
        (record(a={"description": 5}), "description"),
        (record(a={"default": object()}), "not JSON"),
        (record(a={"$ref": "#/$defs/absent"}), "not within the schema"),
        (record(a={"$ref": "other.json"}), "nothing is fetched"),
        (record(a={"$ref": "#/x/y"}) | {"x": {"y": {"type": 1}}}, "not a JSON type"),
        ({"required": "a"}, "required"),
        ({"properties": ["a"]}, "properties"),
        ("object", "expected a dict"),
    ],
)
def test_invalid_schemas(schema, reason):
    with pytest.raises(ValueError, match=r"^t: .*input_schema") as raised:
        builder().tool(ToolDef("t", "", schema), echo)
    assert reason in str(raised.value)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: builder().tool(ToolDef("t", "")),
        lambda: builder().tool(ToolDef("t", ""), "echo"),
        lambda: builder().tool("t"),
        lambda: builder().tool(ToolDef("t", "", output_schema={"type": 1}), echo),
        lambda: builder().env("A-B", "c"),
        lambda: builder().env("A", 1),
        lambda: builder().limits({"timeout": 1}),
        lambda: builder().approve(bool).approve(bool),
        lambda: ScriptedTool("t"),
        lambda: ToolDef("t", "", timeout=0),
        lambda: ToolDef("t", "", max_concurrency=0),
        lambda: single().execute({"commands": "t"}),
    ],
)
def test_other_mistakes_of_the_host_raise(mistake):
    with pytest.raises((TypeError, ValueError)):
        mistake()


def test_imported_names_that_collide_get_a_prefix_in_any_order():
    entries = [("echo", "x"), ("get-a", "x"), ("get_a", "y z"), ("own", "x"), ("own", None), ("alone", "x")]
    expected = ["x_echo", "x_get-a", "y_z_get_a", "x_own", "own", "alone"]
    for order in itertools.islice(itertools.permutations(range(6)), 0, None, 50):
        tools = [Tool(ToolDef(entries[index][0], ""), echo, entries[index][1]) for index in order]
        built = builder().tools(tools).build()
        assert [definition.name for definition in built.registered_tools()] == [expected[index] for index in order]


def test_a_prefixed_name_that_is_taken_too():
    tools = [Tool(ToolDef("echo", ""), echo, "x"), Tool(ToolDef("x_echo", ""), echo)]
    with pytest.raises(ValueError, match="x_echo"):
        builder().tools(tools).build()


def test_what_was_built_does_not_change():
    schema = record(id=INTEGER.copy())
    assembling = builder().tool(ToolDef("t", "", schema), echo).env("A", "1")
    tool = assembling.build()
    schema["properties"]["id"]["type"] = "string"
    assembling.env("A", "2").tool(ToolDef("u", ""), echo).limits(Limits.quick())
    assert tool.execute("t --id $A").stdout == '{"id":1}\n'
    assert (len(tool.registered_tools()), tool.limits) == (1, Limits())
    with pytest.raises(AttributeError):
        tool.name = "other"
    with pytest.raises(dataclasses.FrozenInstanceError):
        tool.registered_tools()[0].name = "other"


def test_a_typed_function_and_what_the_model_is_told():
    def double(number: int) -> int:
        """Twice a number."""
        return number * 2

    tool = builder().short_description("Sums").tool(double, read_only=True).env("TOKEN", "hunter2").build()
    assert tool.execute("double --number 4").stdout == "8\n"
    assert tool.input_schema()["required"] == ["commands"]
    for text in (tool.system_prompt(), tool.description(), tool.help()):
        assert "Twice a number" in text and "TOKEN" in text
        assert "hunter2" not in text
