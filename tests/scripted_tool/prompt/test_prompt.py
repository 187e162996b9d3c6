"""What the model is told."""

import json
import random
import re

import pytest

from scripted_tool import Limits, ScriptedTool, ToolDef, prompt
from tests.support.kit import BOOLEAN, INTEGER, STRING, array, record, shared_lines, statuses

ORDERS = ToolDef(
    "list_orders",
    "List a user's orders. Newest first.",
    record(
        "user_id",
        status={"enum": ["open", "on hold"], "default": "open"},
        user_id=INTEGER | {"minimum": 1, "description": "Whose orders"},
        paid=BOOLEAN,
        tags=array(STRING),
        near=record("city", city=STRING | {"description": "A city"}, since=STRING | {"format": "date"}),
    ),
    output_schema=array(record("id", id=INTEGER, note={"type": ["string", "null"]})),
    read_only=True,
)
REFUND = ToolDef("refund", "Refund an order.", record("id", id=INTEGER))


def build(definitions, answer=None):
    builder = ScriptedTool.builder("shop").short_description("Customers and orders").env("API_KEY", "private")
    return builder.tools((definition, lambda args: answer) for definition in definitions).build()


def example_in(text):
    return re.search(r"## Example\n```bash\n(.*)\n```", text, re.DOTALL)[1]


def many(count, categories=10):
    schema = record("id", id=INTEGER | {"description": "Which one " * 8})
    return [
        ToolDef(f"tool_{n}", f"Does job {n}. {'And more. ' * 20}", schema, category=f"group{n % categories}")
        for n in range(count)
    ]


def test_an_entry_has_all_that_a_call_needs():
    assert (
        "list_orders (read-only): List a user's orders. Newest first.\n"
        ' --status "open"|"on hold" = "open"\n'
        " --user_id integer(>=1), required: Whose orders\n"
        " --paid boolean\n"
        " --tags [string]\n"
        " --near {city: string (A city), since?: string(date)}\n"
        " -> [{id: integer, note?: string|null}]\n"
    ) in build([ORDERS]).system_prompt()


def test_usage_and_help():
    usage = "list_orders --user_id <integer> [--status <open|on hold>] [--paid] [--tags <string>...] [--near <object>]"
    assert prompt.usage(ORDERS) == usage
    text = build([ORDERS]).execute("list_orders --help").stdout
    assert text.startswith(f"Usage: {usage}\n\nList a user's orders.")
    assert "\n  --user_id integer(>=1), required: Whose orders\n" in text
    assert text in build([ORDERS]).help()


def test_a_named_type_is_spelled_out_once():
    node = {"$ref": "#/$defs/Node"}
    definitions = {"$defs": {"Node": record("id", id=INTEGER, next={"anyOf": [node, {"type": "null"}]})}}
    text = prompt.tool_help(ToolDef("t", "", record(a=node, b=array(node)) | definitions))
    assert "--a Node{id: integer, next?: Node|null}\n  --b [Node]\n" in text


def test_alternatives_keep_their_own_shapes():
    pay = {"oneOf": [record("kind", kind={"const": "cash"}), record("kind", "pan", kind={"const": "card"}, pan=STRING)]}
    schema = record(pay=pay, id=INTEGER, email=STRING) | {"anyOf": [{"required": ["id"]}, {"required": ["email"]}]}
    text = prompt.tool_help(ToolDef("t", "", schema))
    assert '--pay {kind: "cash"}|{kind: "card", pan: string}\n' in text
    assert "needs --id or --email\n" in text


@pytest.mark.parametrize("method", ["system_prompt", "description", "help"])
def test_each_text_names_variables_and_commands_but_no_values(method):
    text = getattr(build([ORDERS]), method)()
    assert all(part in text for part in ("$API_KEY", "Customers and orders", " jq ", "xargs -P", "Nothing lasts"))
    assert "private" not in text


def test_notes_replace_the_sentence_on_what_lasts():
    text = prompt.system_prompt("shop", "", [ORDERS], [], Limits(timeout=7), notes=["Files in ~ last."])
    assert ("Files in ~ last." in text, "Nothing lasts" in text, " 7 s" in text) == (True, False, True)


def test_the_text_does_not_depend_on_the_order_of_tools():
    assert build([ORDERS, REFUND]).system_prompt() == build([REFUND, ORDERS]).system_prompt()


def test_the_example_runs_and_only_reads():
    stock = ToolDef("stock", "", record("day", day=STRING | {"format": "date"}), read_only=True)
    tool = build([REFUND, ORDERS, stock], [{"id": 1, "note": "x", "more": 2}])
    result = tool.execute(example_in(tool.system_prompt()))
    assert sorted(call.name for call in result.calls) == ["list_orders", "stock"]
    assert result.stdout.startswith('{"id":1,"note":"x"}\n'), result.stderr


@pytest.mark.parametrize(
    "schema",
    [
        REFUND.input_schema,
        record("id", id=INTEGER, dryRun=BOOLEAN),
        record("code", code=STRING | {"pattern": "^[0-9]{4}$"}),
        record("next", next={"$ref": "#"}),
        record("it's", **{"it's": STRING | {"default": "--json"}}),
        {},
    ],
)
def test_an_example_never_calls_a_tool_that_writes(schema):
    tool = build([ToolDef("refund", "", schema)])
    result = tool.execute(example_in(tool.system_prompt()))
    assert (result.exit_code, statuses(result)) == (0, []), result.stderr


def test_the_prompt_shrinks_to_one_liners_and_then_to_categories():
    assert "Which one" in build(many(20)).system_prompt()
    middling = build(many(300)).system_prompt()
    assert "\ntool_299 --id: Does job 299.\n" in middling
    assert "help TOOL" in middling
    large = build(many(5000)).system_prompt()
    assert len(large) <= prompt.DEFAULT_MAX_CHARS
    assert all(part in large for part in ("5000 tools", "\ngroup9 (500): tool_9, ", "discover WORDS"))


def test_a_description_fits_its_size_whatever_the_tools():
    chance = random.Random(1)
    for _ in range(60):
        tools = many(chance.choice([0, 1, 5, 30, 900]), chance.choice([1, 7, 900]))
        tools += [ToolDef("w" * 200, "long " * 2000, category="c" * 3000)] * chance.randint(0, 1)
        about, note = ("word " * chance.choice([0, 10, 1000]) for _ in range(2))
        size = chance.choice([200, 1024, 2048, 2048, 5000])
        text = prompt.description("shop", about, tools, ["A"] * chance.choice([0, 900]), Limits(), size, [note])
        assert len(text) <= size
        assert "help TOOL" in text or all(tool.name in text for tool in tools)


def nested(node):
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from nested(child)


@pytest.fixture(scope="module")
def public_tools():
    return [
        ToolDef(
            "say" if line["name"] == "echo" else line["name"],
            line["description"],
            line["inputSchema"],
            output_schema=line.get("outputSchema"),
            read_only=line["annotations"].get("readOnlyHint", False),
            category=line["server"],
        )
        for line in shared_lines("mcp-tools.jsonl")
    ]


def test_fifty_public_tools_take_about_half_the_room_of_their_json(public_tools):
    text = build(public_tools).system_prompt()
    assert len(text) <= 0.55 * 31_647
    entries = {re.match(r"[\w-]*", entry)[0]: entry for entry in re.split(r"\n(?! )", text.partition("## Example")[0])}
    for tool in public_tools:
        in_full = re.sub(r"the same shape as (\S+)", lambda match: entries[match[1]], entries[tool.name])
        entry = " ".join(in_full.split())
        assert " ".join(tool.description.split()) in entry
        for node in nested([tool.input_schema, tool.output_schema]):
            assert " ".join(node.get("description", "").split()) in entry
            assert all(json.dumps(value) in entry for value in node.get("enum", ()))
        marked = re.findall(r"^ --(\S+) .*, required", entries[tool.name], re.MULTILINE)
        assert sorted(marked) == sorted(tool.input_schema.get("required", ()))
        for node in nested(tool.input_schema["properties"]):
            assert all(f"{name}: " in entry for name in node.get("required", ()))


def test_each_public_tool_gives_an_example_that_passes_the_check(public_tools):
    for tools in (public_tools, *([tool] for tool in public_tools)):
        built = build(tools)
        assert built.check(example_in(built.system_prompt())).success
    brief = build(public_tools).description(max_chars=2048)
    assert len(brief) <= 2048
    assert all(tool.name in brief for tool in public_tools)
