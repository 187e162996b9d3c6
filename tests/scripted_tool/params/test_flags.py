import json
import shlex

import pytest

from scripted_tool import Limits, ScriptedTool, ToolDef
from scripted_tool.params.schema import Shape
from tests.support.kit import BOOLEAN, INTEGER, NUMBER, STRING, array, echo, record, shared_lines, single, statuses

ADDRESS = record("city", city=STRING, zip=STRING, geo=record(lat=NUMBER))
SCHEMA = record(
    id=INTEGER,
    user_id={"$ref": "#/$defs/Id"},
    delta={"allOf": [{"$ref": "#/$defs/Signed"}, {"maximum": 10}]},
    price={"type": "number", "multipleOf": 0.01},
    note=STRING,
    maybe={"type": ["string", "null"]},
    limit={"anyOf": [INTEGER, {"type": "null"}]},
    ref={"oneOf": [{"type": "integer", "minimum": 10}, STRING]},
    notify=BOOLEAN,
    state={"enum": ["open", "closed"]},
    level={"enum": [1, 2, "max"]},
    tags=array(STRING),
    ids=array(INTEGER, uniqueItems=True),
    states=array({"enum": ["open", "closed"]}),
    to={"anyOf": [STRING, array(STRING, minItems=1)]},
    labels={"anyOf": [array(STRING), {"type": "null"}]},
    grid=array(array(INTEGER)),
    pair={"type": "array", "prefixItems": [STRING, INTEGER]},
    stops=array({"$ref": "#/$defs/Address"}),
    address={"anyOf": [{"$ref": "#/$defs/Address"}, {"type": "null"}]},
    meta={"type": "object"},
    counts={"type": "object", "additionalProperties": INTEGER},
    anything={},
    sku={"type": "string", "pattern": r"^\p{Lu}-\d+$", "maxLength": 8},
    day={"type": "string", "format": "date"},
    tree={"$ref": "#/$defs/Tree"},
) | {
    "$defs": {
        "Id": {"type": "integer", "minimum": 1},
        "Signed": INTEGER,
        "Address": ADDRESS,
        "Tree": record(value=INTEGER, left={"$ref": "#/$defs/Tree"}),
    }
}
TOOL = single(schema=SCHEMA)

ACCEPTED = [
    ("--id 42", {"id": 42}),
    ("--id=42", {"id": 42}),
    ("--id 007", {"id": 7}),
    ("--id 5.0", {"id": 5}),
    ("--id 123456789012345678901", {"id": 123456789012345678901}),
    ("--delta -5", {"delta": -5}),
    ("--price 19.99", {"price": 19.99}),
    ("--price .5", {"price": 0.5}),
    ("--user-id 1", {"user_id": 1}),
    ("--userId=1", {"user_id": 1}),
    ("--note 00123", {"note": "00123"}),
    ("--note true", {"note": "true"}),
    ("--note null", {"note": "null"}),
    ("--note '--- hi ---'", {"note": "--- hi ---"}),
    ("--note '--force is risky'", {"note": "--force is risky"}),
    ("--note '--force=yes is risky'", {"note": "--force=yes is risky"}),
    ("--note -h", {"note": "-h"}),
    ("--note=--dry-run", {"note": "--dry-run"}),
    ("--note=a=b", {"note": "a=b"}),
    ("--note ''", {"note": ""}),
    ("--note=", {"note": ""}),
    ("""--note '{"a":1}'""", {"note": '{"a":1}'}),
    ("--maybe null --limit null", {"maybe": None, "limit": None}),
    ("--maybe 5 --limit 5", {"maybe": "5", "limit": 5}),
    ("--ref 12", {"ref": 12}),
    ("--ref 3", {"ref": "3"}),
    ("--ref 0012", {"ref": "0012"}),
    ("--notify", {"notify": True}),
    ("--no-notify", {"notify": False}),
    ("--notify false", {"notify": False}),
    ("--notify=False", {"notify": False}),
    ("--notify --id 1", {"notify": True, "id": 1}),
    ("--level 2", {"level": 2}),
    ("--level max", {"level": "max"}),
    ("--tags a --tags b", {"tags": ["a", "b"]}),
    ("--tags a b --id 1", {"tags": ["a", "b"], "id": 1}),
    ("""--tags '["a","b"]' c""", {"tags": ["a", "b", "c"]}),
    ("--tags '[]'", {"tags": []}),
    ("--tags 'a, b'", {"tags": ["a, b"]}),
    ("--tags '[draft] notes' 7", {"tags": ["[draft] notes", "7"]}),
    ("--ids 1,2 -3", {"ids": [1, 2, -3]}),
    ("--states 'open, closed'", {"states": ["open", "closed"]}),
    ("--to a", {"to": "a"}),
    ("--to a b", {"to": ["a", "b"]}),
    ("""--to '["a"]'""", {"to": ["a"]}),
    ("--labels null", {"labels": None}),
    ("--labels a", {"labels": ["a"]}),
    ("--grid '[1,2]' '[3]'", {"grid": [[1, 2], [3]]}),
    ("--grid '[[1,2],[3]]'", {"grid": [[1, 2], [3]]}),
    ("--pair 1 2", {"pair": ["1", 2]}),
    ("""--stops '{"city":"A"}' '{"city":"B"}'""", {"stops": [{"city": "A"}, {"city": "B"}]}),
    ("""--address '{"city":"Oslo"}'""", {"address": {"city": "Oslo"}}),
    ("--address.city Oslo --address.geo.lat 59.9", {"address": {"city": "Oslo", "geo": {"lat": 59.9}}}),
    ("""--address.zip 0150 --address '{"city":"A"}'""", {"address": {"city": "A", "zip": "0150"}}),
    ("--meta.k 1 --counts.k 1", {"meta": {"k": "1"}, "counts": {"k": 1}}),
    ("--tree.left.left.value 3", {"tree": {"left": {"left": {"value": 3}}}}),
    ("--anything 1", {"anything": 1}),
    ("--anything 01", {"anything": "01"}),
    ("--sku Ø-12 --day 2024-02-29", {"sku": "Ø-12", "day": "2024-02-29"}),
    ("""'{"id":1}'""", {"id": 1}),
    ("""'{"id":5.0,"price":5.0}'""", {"id": 5, "price": 5.0}),
    ("""--id 2 --json '{"id":1,"note":"n"}'""", {"id": 2, "note": "n"}),
    ("""--notify '{"id":1}'""", {"id": 1, "notify": True}),
    ("""'{"address":{"city":"A","zip":"1"}}' --address.city B""", {"address": {"city": "B", "zip": "1"}}),
    ("""--json - --id 2 <<< '{"id":1,"tags":[]}'""", {"id": 2, "tags": []}),
]

REFUSED = [
    ("--id abc", '--id: "abc" is not an integer'),
    ("--id 1.5", "not an integer"),
    ("--id 1_000", "not an integer"),
    ("--id ٣", "not an integer"),
    ("--id ''", "not an integer"),
    ("--id null", "not an integer"),
    ("--id " + "9" * 5000, "not an integer"),
    ("--price nan", "not a number"),
    ("--price 1e999", "out of range"),
    ("--price 1,000", "not a number"),
    ("--price 19.995", "multiple of 0.01"),
    ("--user-id 0", "minimum of 1"),
    ("--delta 11", "maximum of 10"),
    ("--id 1 --id 1", "more than once"),
    ("--user-id 1 --userId 2", "more than once"),
    ("--notify --no-notify", "more than once"),
    ("--note --dry-run", "--note needs a value"),
    ("--note --bogus", "write --note=--bogus"),
    ("--note", "--note needs a value"),
    ("--tags --id 1", "--tags needs a value"),
    ("--note two words", "quote"),
    ("--notfy", "did you mean --notify?"),
    ("--notify maybe", "not true or false"),
    ("--no-notify=true", "takes no value"),
    ("--no-note", "not true or false"),
    ("--dry-run=false", "takes no value"),
    ("--dry-run false", "takes no value"),
    ("--state Open", 'one of "open", "closed"'),
    ("--ids 1,x", "not an integer"),
    ("--ids 1 1", "repeat"),
    ("""--tags '["a",'""", "not valid JSON"),
    ("""--tags "['a']" """, "not valid JSON"),
    ("--tags '[1]'", "--tags[0]: 1 is not a string"),
    ("--to '[]'", "non-empty"),
    ("--address '{city}'", "Expecting property name"),
    ("--address Oslo", "not a JSON object"),
    ("--address.zip 1", "'city' is a required property"),
    ("--address.citty Oslo", "did you mean --address.city?"),
    ("""--address '{"city":"A","zipp":"1"}'""", "did you mean zip?"),
    ("""--stops '[{"city":5}]'""", "--stops[0].city: 5 is not a string"),
    ("--id.x 1", "has no parts"),
    ("--sku a-1", "pattern"),
    ("--sku $'A-1\\n'", "pattern"),
    ("--sku A-12345678", "maxLength is 8"),
    ("--day 2023-02-29", "such as 2024-03-31"),
    ("""'{"idd":1}'""", "unknown key idd; did you mean id?"),
    ("""'{"id":"1"}'""", "not an integer"),
    ("""'{"id":true}'""", "not an integer"),
    ("""'{"id":1,"id":2}'""", "given twice"),
    ("""'{"price":NaN}'""", "NaN"),
    ("'{id:1}'", "not valid JSON"),
    ("--json '[1]'", "not a JSON object"),
    ("--json '{}' '{}'", "more than once"),
    ("--meta '" + '{"a":' * 5000 + "1" + "}" * 5000 + "'", "nested more than"),
    ("--tree" + ".left" * 100 + ".value 1", "nested more than"),
    ("id=1", "write --id 1"),
    ("-id 1", "did you mean --id?"),
    ("42", "as in --id 42"),
]


@pytest.mark.parametrize(("typed", "params"), ACCEPTED)
def test_accepted(typed, params):
    result = TOOL.execute(f"t {typed}")
    assert (result.stderr, statuses(result)) == ("", ["ok"])
    # As text, so that 5 differs from 5.0 and from true.
    assert json.dumps(result.calls[0].params, sort_keys=True) == json.dumps(params, sort_keys=True)


@pytest.mark.parametrize(("typed", "reason"), REFUSED, ids=[typed[:40] for typed, _ in REFUSED])
def test_refused_by_the_check_and_at_run_time(typed, reason):
    checked, dynamic = TOOL.execute(f"t {typed}"), TOOL.execute(f"name=t; $name {typed}")
    assert (checked.error.kind, checked.calls) == ("check", [])
    assert (dynamic.error, statuses(dynamic)) == (None, ["rejected"])
    for result in (checked, dynamic):
        assert result.exit_code == 2
        assert reason in result.stderr
        assert "usage: t " in result.stderr.lower()


def params_of(schema, typed):
    result = single(schema=schema).execute(f"t {typed}")
    return json.loads(result.stdout) if result.success else result.stderr


def test_an_empty_variable_does_not_swallow_the_next_flag():
    result = TOOL.execute("empty=; t --note $empty --dry-run")
    assert (result.exit_code, statuses(result)) == (2, ["rejected"])


def test_a_misspelt_required_flag_is_one_mistake():
    message = params_of(record("amount", "order", amount=NUMBER, order=STRING), "--ammount 5")
    assert "did you mean --amount?" in message
    assert "missing --amount" not in message
    assert "missing --order (a string)" in message


def test_spellings_that_fit_two_parameters():
    schema = record(user_id=INTEGER, userId=STRING)
    assert params_of(schema, "--user_id 1 --userId 1") == {"user_id": 1, "userId": "1"}
    assert "could be user_id or userId" in params_of(schema, "--user-id 1")


def test_parameters_with_awkward_names():
    schema = record(**{"$top": INTEGER, "page[size]": INTEGER, "a.b": INTEGER, "no_cache": BOOLEAN, "2fa": STRING})
    typed = "'--$top' 1 '--page[size]=2' --a.b 3 --no-cache --2fa 4"
    assert params_of(schema, typed) == {"$top": 1, "page[size]": 2, "a.b": 3, "no_cache": True, "2fa": "4"}


def test_a_tools_own_parameter_wins():
    tool = single(schema=record(help=STRING, json=BOOLEAN, dryRun=BOOLEAN))
    assert tool.execute("t --help me --json --dry-run").calls[0].params == {"help": "me", "json": True, "dryRun": True}


def test_help_and_dry_run_make_no_call():
    tool = single(schema=record("id", id=INTEGER))
    helped, dry = tool.execute("t --help"), tool.execute("t --id 1 --dry-run")
    assert "--id" in helped.stdout
    assert dry.stdout == '{"id":1}\n'
    assert (helped.exit_code, helped.calls, dry.exit_code, dry.calls) == (0, [], 0, [])
    assert tool.execute("t --dry-run").exit_code == 2


def test_undeclared_flags():
    assert params_of({}, "--a 1 --b-c=true --d") == {"a": "1", "b-c": "true", "d": True}
    assert params_of(record(a=INTEGER) | {"additionalProperties": True}, "--a 1 --b 2") == {"a": 1, "b": "2"}
    assert params_of(record() | {"additionalProperties": INTEGER}, "--b 2") == {"b": 2}
    for closed in (record(), {"type": "object"}, record() | {"additionalProperties": False}):
        assert "unknown flag --a" in params_of(closed, "--a 1")
        assert "unknown key a" in params_of(closed, """'{"a":1}'""")


def test_rules_that_span_parameters():
    either = record(id=INTEGER, email=STRING) | {"oneOf": [{"required": ["id"]}, {"required": ["email"]}]}
    assert params_of(either, "--id 1") == {"id": 1}
    assert "'id' is a required property; or 'email'" in params_of(either, "")
    assert "exactly one" in params_of(either, "--id 1 --email e")
    variants = {
        "oneOf": [
            record("kind", "radius", kind={"const": "circle"}, radius=NUMBER),
            record("kind", "side", kind={"const": "square"}, side=INTEGER),
        ]
    }
    assert params_of(variants, "--kind square --side 2") == {"kind": "square", "side": 2}
    assert "'radius' is a required" in params_of(variants, "--kind circle --side 2")


def test_older_drafts_and_references_to_the_root():
    schema = record(pair=array([STRING, INTEGER]), price={"multipleOf": 0.01}, inner={"$ref": "#"})
    schema["$schema"] = "http://json-schema.org/draft-07/schema#"
    assert params_of(schema, "--pair 1 2 --inner.price 19.99") == {"pair": ["1", 2], "inner": {"price": 19.99}}
    assert params_of(schema, """--inner '{"price":19.99}'""") == {"inner": {"price": 19.99}}


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date-time", "2024-03-31T09:30:00.5+02:00", "2024-03-31"),
        ("date-time", "2024-03-31T09:30:00", "2024-13-31T09:30:00Z"),
        ("time", "23:59:00Z", "24:01:00"),
        ("duration", "P1DT2H", "PT"),
        ("email", "a@example.com", "a@"),
        ("hostname", "a.example.com", "a..com"),
        ("uri", "https://example.com/a?b", "example.com"),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000", "123e4567"),
        ("ipv4", "192.0.2.1", "192.0.2.256"),
        ("regex", "a+", "(a"),
    ],
)
def test_formats(name, good, bad):
    schema = record(v={"type": "string", "format": name})
    assert params_of(schema, f"--v '{good}'") == {"v": good}
    assert f"not a valid {name}" in params_of(schema, f"--v '{bad}'")


def test_an_accepted_value_does_not_vouch_for_an_equal_one_of_another_type():
    tool = single(schema=record(id=INTEGER))
    assert statuses(tool.execute("""t --id 1; t --json - <<< '{"id":true}'""")) == ["ok", "rejected"]


def test_a_pattern_that_backtracks_ends_at_the_deadline():
    tool = single(schema=record(v={"type": "string", "pattern": r"^(a|a)+\1$"}))
    result = tool.execute(f"t --v {'a' * 60}b", limits=Limits(timeout=0.1))
    assert (result.error.kind, result.calls) == ("timeout", [])


def test_stdin():
    def heard(args):
        return repr(args.stdin)

    plain, reader = single(heard, record(id=INTEGER)), single(heard, record(id=INTEGER), reads_stdin=True)
    loop = "printf 'a\\nb\\n' | while read -r line; do t; done"
    assert plain.execute("t; echo hi | t; t <<< x; t < /dev/null").stdout == "None\n'hi\\n'\n'x\\n'\n''\n"
    assert plain.execute(loop).stdout == "None\nNone\n"
    assert reader.execute(loop).stdout == "'b\\n'\n"
    assert reader.execute("t").stdout == "None\n"
    assert plain.execute("""echo '{"id":1}' | t --json -""").stdout == "None\n"


@pytest.mark.parametrize("key", ["user_id", "userId", "usr_id"])
def test_piped_parameters_are_refused(key):
    script = f"""echo '{{"{key}": 1}}' | t"""
    refused = single(schema=record(user_id=INTEGER)).execute(script)
    assert (refused.exit_code, statuses(refused)) == (2, ["rejected"])
    assert "--json -" in refused.stderr
    assert single(schema=record(user_id=INTEGER), reads_stdin=True).execute(script).success
    assert single(schema=record(colour=STRING)).execute(script).success


def sample(shape):
    if shape.enum:
        return shape.enum[-1]
    kind = next(kind for kind in shape.types if kind != "null")
    if kind == "object":
        return {name: sample(inner) for name, inner in shape.properties.items()}
    if kind == "array":
        return [sample(shape.items)] * 2
    if kind == "string":
        return "https://example.com/" if shape.keyword("format") else "007, --x"
    return {"integer": 3, "number": 2.5, "boolean": False}[kind]


def test_every_parameter_of_real_mcp_tools_is_reachable():
    for entry in shared_lines("mcp-tools.jsonl"):
        tool = ScriptedTool.builder("test").tool(ToolDef("t", "", entry["inputSchema"]), echo).build()
        params = sample(Shape(entry["inputSchema"]))
        flags = [f"--{name} {shlex.quote(v if isinstance(v, str) else json.dumps(v))}" for name, v in params.items()]
        result = tool.execute(f"t {' '.join(flags)}")
        assert result.success, (entry["name"], result.stderr)
        assert json.loads(result.stdout) == params


DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
CLOSED = {
    "allOf": [{"$ref": "#/$defs/Letters"}],
    "anyOf": [record("id", id=INTEGER), {}],
    "unevaluatedProperties": False,
    "$defs": {"Letters": {"patternProperties": {r"^\p{Lu}$": INTEGER}}},
}
PETS = {"oneOf": [record("kind", kind={"const": "cat"}), record("kind", kind={"const": "dog"}, bark=BOOLEAN)]}


@pytest.mark.parametrize(
    ("schema", "right", "wrong"),
    [
        (CLOSED, "--A 1 --id 2", "--AB 1"),
        (record(a=DRAFT_7 | {"type": "number", "multipleOf": 0.01}), "--a 19.99", "--a 19.999"),
        (PETS, "--kind dog --bark", "--kind cat --bark"),
        (record(p={"anyOf": [PETS, {"type": "null"}]}), "--p.kind dog --p.bark", "--p.kind cat --p.bark"),
        (record(a=INTEGER, b=INTEGER) | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}, "--a 1 --b 2", ""),
        (record(ids=array(INTEGER)), "--ids 1,0,100", "--ids 1,000"),
        (record(a=STRING), r"""'{"a":"\ud83d\ude00"}'""", r"""'{"a":"\ud83d"}'"""),
    ],
)
def test_awkward_schemas_and_values(schema, right, wrong):
    tool = single(schema=schema)
    assert (tool.execute(f"t {right}").stderr, tool.execute(f"t {wrong}").exit_code) == ("", 2)


def test_the_deadline_holds_in_patterns_for_unevaluated_properties():
    schema = {"unevaluatedProperties": False, "patternProperties": {"^(a|a)+$": {}}}
    result = single(schema=schema).execute(f"t --{'a' * 60}b 1", limits=Limits(timeout=0.2))
    assert result.error.kind in ("timeout", "check")


@pytest.mark.parametrize("kind", ["integer", "number"])
def test_a_range_includes_its_ends_and_no_more(kind):
    tool = single(schema=record(n={"type": kind, "minimum": -1, "maximum": 3}))
    assert [tool.execute(f"t --n {n}").exit_code for n in (-2, -1, 3, 4, 3.5, "true")] == [2, 0, 0, 2, 2, 2]
