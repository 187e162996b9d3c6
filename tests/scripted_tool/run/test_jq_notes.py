"""A note gives a result's shape when a filter does not fit it, and only then."""

import pytest

from scripted_tool import Limits, ScriptedTool, ToolDef

ITEMS = [
    {"id": 1, "title": "a", "status": "open", "assignee": None, "tags": []},
    {"id": 2, "title": "b", "status": "done", "assignee": None, "tags": [], "closed_at": "today"},
]
RESULTS = {
    "tickets": {"items": ITEMS, "nextCursor": "c2"},
    "last_page": {"items": ITEMS, "has_more": False},
    "nested": {"items": ITEMS, "page": {"next": "c2"}},
    "tokens": {"items": ITEMS, "next_page_token": "c2"},
    "nothing": {"items": []},
    "user": {"user_id": 7, "first_name": "Al", "last_name": "Bo", "raw": '{"inner":1}'},
    "variants": {"variants": {"1001": {"price": 1}, "1002": {"price": 2}}},
    "pretty": '{\n  "rows": [\n    {\n      "id": 1\n    }\n  ]\n}',
    "sorry": "Error: no such user",
    "long": [{"n": n, "text": "x" * 50} for n in range(3000)] + [{"n": 0, "late": 1}],
}
BUILDER = ScriptedTool.builder("test")
for name, value in RESULTS.items():
    BUILDER = BUILDER.tool(ToolDef(name, "", read_only=True), lambda _, value=value: value)
SCHEMA = {"type": "object", "properties": {"id": {}, "deep": {"properties": {"reason": {}}}}}
TOOL = (
    BUILDER.tool(ToolDef("declared", "", output_schema=SCHEMA, read_only=True), lambda _: {"id": 1})
    .tool(ToolDef("pages", "", read_only=True), lambda args: {"n": 1} | ({"next": 2} if not args.params else {}))
    .build()
)
SHAPE = (
    "{items: [{id: number, title: string, status: string, assignee: null, tags: [], closed_at?: string}],"
    " nextCursor: string}"
)


def test_a_wrong_guess_at_the_cursor_gets_the_real_shape():
    result = TOOL.execute("page=$(tickets)\ncursor=$(jq -r '.next_cursor // empty' <<<\"$page\")")
    assert result.success
    assert result.text() == (
        '[note] line 2: the result of tickets has no key "next_cursor" (there is .nextCursor).'
        f" The result's shape is {SHAPE}\n"
    )


@pytest.mark.parametrize(
    ("script", "part"),
    [
        ("tickets | jq '.[].id'", f"jq failed on the result of tickets, which has the shape {SHAPE}"),
        ("tickets | jq '.[].id' 2>/dev/null", "jq failed on the result of tickets"),
        ("tickets > f; user; jq '.data[]' f", "jq failed on the result of tickets"),
        ("tickets | jq .items | jq .id", "a part of the result of tickets, which has the shape [{id: number,"),
        ("variants | jq '.variants[0]'", "{variants: {*: {price: number}}}"),
        ("long | jq .n", "[{n: number, text: string}]"),
        ("sorry | jq .id", 'the result of sorry, is not JSON; it begins "Error: no such user"'),
        ("echo '<html>' | jq .", 'jq\'s input is not JSON; it begins "<html>"'),
        ("tickets | jq '.items[].name'", 'no key "name"'),
        ("tickets | jq '.items[] | {id, name}'", 'no key "name"'),
        ("tickets | jq -r '.items[] | \"\\(.id): \\(.name)\"'", 'no key "name"'),
        ("tickets | jq '.items[] | .[\"full name\"]'", 'no key "full name"'),
        ("tickets | jq '[.items[] | select(.state == \"open\")] | length'", 'no key "state"'),
        ("tickets | jq '.items[] | select(.id == 1) | .name'", 'no key "name"'),
        ("tickets | jq '[.items[].amount] | add'", 'no key "amount"'),
        ("tickets | jq 'reduce .items[] as $t ({}; .[$t.status] += $t.amount) | .open'", 'no key "amount".'),
        ("tickets | jq -c '.items[]' | while read -r t; do jq .name <<<\"$t\"; done", 'tickets has no key "name"'),
        ("tickets >/dev/null; for n in 1 2 3; do user; done | jq .id", 'user has no key "id"'),
        ('printf %s "$(user)" | jq .id', 'no key "id"'),
        ("tokens | jq '.next // empty'", "(there is .next_page_token)"),
        ("nested | jq -r '.next // empty'", '"next" only at .page.next'),
        ("pretty | jq '.rows[]' | jq .name", 'pretty has no key "name"'),
        ("tickets | jq .id", '"id" only at .items[].id'),
    ],
)
def test_a_mistake_is_explained(script, part):
    (note,) = [note for note in TOOL.execute(script).notes if note.startswith("line ")]
    assert part in note


@pytest.mark.parametrize(
    "script",
    [
        "last_page | jq '.next // empty'",
        "last_page | jq '.page.next // empty'",
        "tickets | jq '.next_cursor // .nextCursor'",
        "tickets | jq '.error // empty'",
        "tickets | jq '.id // empty'",
        "tickets | jq 'has(\"x\")'",
        "tickets | jq 'if has(\"error\") then .error.message else 0 end'",
        "tickets | jq 'if .error then .message else 0 end'",
        "tickets | jq '.error == null'",
        "tickets | jq '.error | not'",
        "tickets | jq -e .error >/dev/null || true",
        "tickets | jq '.items[] | select(.urgent)'",
        "tickets | jq '.items[] | select(.status == \"lost\") | .reason'",
        "tickets | jq '.items[].closed_at'",
        "tickets | jq '.items[].assignee.login'",
        "tickets | jq '.items[].tags[].name'",
        "tickets | jq '.items[].labels[]? | .name'",
        "tickets | jq '.items | map({n: .id}) | sort_by(.n)'",
        "tickets | jq '.items | map({n: .id})' | jq '.[].n'",
        "tickets | jq '.total = 2 | .total'",
        "tickets | jq 'reduce .items[] as $t ({}; .[$t.status] += 1) | [.open, .done]'",
        "tickets | jq 'del(.secret, .other)'",
        "tickets | jq 'to_entries[] | .key, .value'",
        "tickets | jq '.items | map({(.status): 1}) | add | .open'",
        "tickets | jq '.nextCursor | capture(\"(?<n>[0-9])\") | .n'",
        "tickets | jq --argjson o '{\"k\": 1}' '$o.k'",
        "tickets | jq --arg k 1 '{$k} | .k, $ENV.HOME'",
        'tickets | jq \'"see .name", ["header"], 1.e2 # .comment\'',
        "tickets | jq -R .",
        "{ user; tickets; } | jq -s '.[0].user_id, .[1].items'",
        "user | jq '.middle_name // \"\"'",
        "user | jq '.raw | fromjson | .inner'",
        "nothing | jq '.items[] | {id, name}'",
        "long | jq '.[].late'",
        "declared | jq .deep.reason",
        "pages | jq .next\npages --n 2 | jq .next",
        "user; echo '{}' | jq .b",
        "user; echo '{\"user_id\":7}' | jq .b",
        "sorry | jq . 2>/dev/null || echo text",
        "user; echo '{\"a\": 1}' | jq .b",
    ],
)
def test_a_run_that_went_well_gets_no_note(script):
    result = TOOL.execute(script)
    assert (result.exit_code, result.notes) == (0, [])


def test_notes_are_few_and_short():
    wide = {f"key_{chr(97 + n % 26)}{n // 26}": {"inner": [n]} for n in range(500)}
    tool = ScriptedTool.builder("test").tool(ToolDef("wide", "", read_only=True), lambda _: wide).build()
    notes = tool.execute("\n".join(f"wide | jq .absent{n}" for n in range(9))).notes
    assert len(notes) == 3 and max(map(len, notes)) < 800


def test_a_timeout_says_how_many_calls_finished():
    result = TOOL.execute("for n in 1 2 3; do user --n $n; done; sleep 60", limits=Limits(timeout=1))
    assert result.notes == ['3 calls finished before the timeout; the last was user {"n":"3"}']
