"""`help` and `discover`."""

import json

import pytest

from scripted_tool import ScriptedTool, ToolDef
from tests.support.kit import INTEGER, STRING, echo, record

DEFINITIONS = [
    ToolDef("get_user", "Fetch a user. Orders are not included.", record("id", id=INTEGER), category="People"),
    ToolDef("listOrders", "What a user bought.", record(coupon=STRING), read_only=True, tags=["sales", "eu"]),
    ToolDef("refund-order", "Give the money back.", category="billing", tags=["sales"]),
    ToolDef("list_categories", "Die Größen. 商品一覧", category="billing"),
]


def build(definitions=DEFINITIONS):
    return ScriptedTool.builder("test").tools((definition, echo) for definition in definitions).build()


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ("orders", ["listOrders", "refund-order", "get_user"]),
        ("'refund an ORDER'", ["refund-order", "listOrders", "get_user"]),
        ("list_orders", ["listOrders", "list_categories", "refund-order", "get_user"]),
        ("category", ["list_categories"]),
        ("coupons", ["listOrders"]),
        ("GRÖßEN", ["list_categories"]),
        ("一覧", ["list_categories"]),
        ("ser", []),
        ("'.*'", []),
        ("--tag sales --tag EU", ["listOrders"]),
        ("order --category billing", ["refund-order"]),
        ("--category people --category other", ["get_user", "listOrders"]),
        ("orders -n 1", ["listOrders"]),
    ],
)
def test_discover_ranks_and_filters(arguments, names):
    result = build().execute(f"discover {arguments} --json")
    assert [entry["name"] for entry in json.loads(result.stdout)] == names
    assert result.stderr.startswith(f"{len(names)} of 4 tools")


def test_a_listing_is_one_line_for_each_tool_and_a_count():
    assert build().execute("discover fetch").stdout == "get_user --id: Fetch a user.\n1 of 4 tools\n"
    assert build().execute("help").stdout.endswith("\n4 of 4 tools\n")
    assert build().execute("discover --categories").stdout == "People (1)\nbilling (2)\nother (1)\n"
    assert build([]).execute("discover x").stdout.startswith("0 of 0 tools")


def test_a_long_listing_is_cut_and_says_so_but_json_is_whole():
    tool = build([ToolDef(f"job_{number}", "Work.") for number in range(150)])
    assert "\n20 of 150 tools (150 match; " in tool.execute("discover work").stdout
    assert "\n100 of 150 tools (150 match; " in tool.execute("help").stdout
    assert tool.execute("discover work --all").stdout.endswith("\n150 of 150 tools\n")
    assert len(json.loads(tool.execute("discover work --json").stdout)) == 150


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("get_usr", "did you mean get_user?"),
        ("user_fetch", "did you mean get_user?"),
        ("orders_list", "did you mean listOrders?"),
        ("delete_user", "`help` lists the tools"),
        ("grpe", "did you mean grep?"),
        ("map", "`help` lists the tools"),
        ("free", "there is no machine to ask about"),
    ],
)
def test_a_guess_never_misleads(typed, advice):
    assert f"command not found; {advice}" in build().execute(typed).stderr


def large_tool():
    address = record(city={**STRING, "description": "Where it is. Long ago it was elsewhere."})
    flags = {f"field_{number}": {**STRING, "description": f"Number {number}. " + "More. " * 40} for number in range(20)}
    result = record(**{f"member_{number}": address for number in range(60)})
    return build([ToolDef("big", "Does much.", record("address", address=address, **flags), output_schema=result)])


def test_long_help_is_an_outline_with_every_flag():
    text = large_tool().execute("help big").stdout
    assert len(text) < 3000 and "--address {…}, required" in text and "--field_19 string: Number 19.\n" in text
    assert "member_59" in text and "city" not in text and "help big --flag NAME" in text
    assert large_tool().execute("big --help").stdout == text


@pytest.mark.parametrize(
    ("options", "part"),
    [
        ("--flag field-3", "Number 3. More. More."),
        ("--flag --address.city", "--address.city string (Where it is. Long ago"),
        ("--result", "member_59?: {city?: string"),
        ("--result=.member_2.city", "string (Where"),
        ("--full", "--field_19 string: Number 19. More."),
        ("--flag adress", "did you mean address?"),
    ],
)
def test_help_expands_one_part(options, part):
    assert part in large_tool().execute(f"help big {options}").text()


def test_help_for_one_tool():
    tool = build()
    assert tool.execute("help get-user").stdout == tool.execute("get_user --help").stdout
    described = json.loads(tool.execute("help get_user --json").stdout)
    assert (described["usage"], described["input_schema"]) == ("get_user --id <integer>", DEFINITIONS[0].input_schema)


@pytest.mark.parametrize(
    ("script", "status", "message"),
    [
        ("help get_usr", 1, "did you mean get_user?"),
        ("help zzz", 1, "search with: discover WORDS"),
        ("help sqlite3", 1, "sqlite3 is not a tool; see sqlite3 --help"),
        ("discover --category biling", 1, "did you mean billing?"),
        ("discover --tag zzz", 1, "there are: eu, sales"),
        ("discover --limit many", 2, '"many" is not a count'),
        ("discover --search x", 2, "unsupported option '--search'"),
    ],
)
def test_a_mistake_gets_advice(script, status, message):
    result = build().execute(script)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
