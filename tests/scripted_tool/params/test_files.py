"""Values from files and stdin, and values that read like flags."""

import copy
import hashlib
import json
import mimetypes
import pickle

import pytest
from pydantic import BaseModel

from scripted_tool import ExactFloat, Limits, ScriptedTool, Upload
from scripted_tool.run.call import Call
from tests.support.kit import BOOLEAN, INTEGER, STRING, array, record, single, statuses

BINARY = {"type": "string", "format": "binary"}
PICTURE = b"\x89PNG\x00\xff\r\n"
SAVE = r"mkdir d; printf '\x89PNG\0\xff\r\n' > d/a.PNG; printf 'a\r\n\n' > f; "
SCHEMA = record(
    text=STRING,
    id=INTEGER,
    force=BOOLEAN,
    tags=array(STRING),
    address=record(city=STRING),
    log=STRING,
    log_file=STRING,
    image=BINARY,
    images=array(BINARY),
    pages=array(record(scan=BINARY)),
)


def sent(script, schema=SCHEMA, limits=None, **fields):
    got = []
    result = single(lambda args: got.append(args.params), schema, **fields).execute(SAVE + script, limits=limits)
    return got, result


@pytest.mark.parametrize(
    ("script", "params"),
    [
        ("t --text-file f", {"text": "a\r\n\n"}),
        ("t --text_file=f", {"text": "a\r\n\n"}),
        (r"printf 'null\0 ' | t --text-file -", {"text": "null\0 "}),
        ("""echo '{"id":1}' | t --text-file -""", {"text": '{"id":1}\n'}),
        ("t --text-file <(echo --help)", {"text": "--help\n"}),
        ("t --address.city-file f", {"address": {"city": "a\r\n\n"}}),
        ("t --tags-file f f", {"tags": ["a\r\n\n"] * 2}),
        ("t --log-file f", {"log_file": "f"}),
        ("t --text=@f", {"text": "@f"}),
        ("t --text @nobody --log @d --tags @", {"text": "@nobody", "log": "@d", "tags": ["@"]}),
        ("echo a | t --text=-", {"text": "-"}),
        ("t --text -", {"text": "-"}),
        ('x=--help; t --text="$x"', {"text": "--help"}),
        ('x=-h; t --text "$x" --tags a "$x"', {"text": "-h", "tags": ["a", "-h"]}),
    ],
)
def test_what_is_sent(script, params):
    got, result = sent(script)
    assert (got, result.stderr) == ([params], "")


@pytest.mark.parametrize(
    ("script", "hint"),
    [
        ("echo a | t --text -", "write --text-file -; for the text, write --text=-"),
        ("t --text @f", "write --text-file f; for the text, write --text=@f"),
        ("t --tags a @f", "write --tags-file f"),
        ("t --text-file gone", "--text-file: cannot read the file 'gone': No such file"),
        ("echo {} | jq -r .nmae | t --text-file -", "--text-file: the content is null"),
        (": > e; t --tags-file f e", "--tags-file: the content is empty"),
        ("t --image -", "stdin is empty"),
        ("t --text-file d", "Is a directory"),
        ("t --json - <&-", "--json: cannot read"),
        ("t --id-file f", "--id is an integer, not a string"),
        ("t --text a --text-file f", "--text and --text-file are both given"),
        ("echo {} | t --json - --text-file -", "stdin can be read only once"),
        ("t --image hello", "cannot read the file 'hello'"),
        ("""t '{"image":"f"}'""", 'within JSON, write "@PATH"'),
        ("""t --pages '[{"scan":"f"}]'""", 'within JSON, write "@PATH"'),
    ],
)
def test_what_is_refused(script, hint):
    got, result = sent(script)
    assert (got, result.exit_code) == ([], 2)
    assert hint in result.stderr


def test_a_read_takes_those_words_as_text():
    assert sent("echo a | t --text - --log @f", read_only=True)[0] == [{"text": "-", "log": "@f"}]


def test_a_tool_with_no_schema_keeps_every_name():
    assert sent("t --log-file f", {})[0] == [{"log-file": "f"}]
    assert '--text "$(cat f)"' in sent("t --text @f", {})[1].stderr


def test_the_check_knows_only_that_the_value_is_given():
    tool = single(schema=record("text", "image", text=STRING | {"minLength": 9}, image=BINARY))
    assert tool.check("t --text-file f --image f").success
    assert tool.check("""t --text-file f '{"image":"@f"}'""").success
    assert "missing --image" in tool.check("t --text-file f").stderr
    assert "too short" in tool.execute("echo a > f; t --text-file f --image f").stderr


@pytest.mark.parametrize("flags", ["--text-file /dev/zero", "--image /dev/zero", "--tags-file $many", "--images $many"])
def test_files_count_as_memory(flags):
    script = f"head -c 500000 /dev/zero > big; many=$(yes big | head -40); t {flags}"
    got, result = sent(script, limits=Limits(max_memory=8_000_000))
    assert got == []
    assert "max_memory" in result.stderr


def test_an_upload_is_not_held_after_its_call():
    script = "head -c 500000 /dev/zero > big; for i in {1..40}; do t --image big; done"
    assert sent(script, limits=Limits(max_memory=8_000_000))[1].success


@pytest.mark.parametrize(
    ("flags", "name", "media_type"),
    [
        ("--image d/a.PNG", "a.PNG", "image/png"),
        ("--image @d/a.PNG", "a.PNG", "image/png"),
        ("--image-file d/a.PNG", "a.PNG", "image/png"),
        ("""'{"image":"@d/a.PNG"}'""", "a.PNG", "image/png"),
        ("""'{"image":"https://example.com/old"}' --image d/a.PNG""", "a.PNG", "image/png"),
        ("--image - < d/a.PNG", "stdin", "application/octet-stream"),
    ],
)
def test_a_binary_flag_sends_a_file(flags, name, media_type):
    [params], result = sent(f"t {flags}")
    assert (params["image"], params["image"].name, params["image"].media_type) == (PICTURE, name, media_type)
    summary = {"name": name, "media_type": media_type, "size": 8, "sha256": hashlib.sha256(PICTURE).hexdigest()}
    assert result.calls[0].params == result.to_dict()["calls"][0]["params"] == {"image": summary}
    assert json.loads(sent(f"t {flags} --dry-run")[1].stdout) == {"image": summary}


def test_files_within_arrays_and_objects():
    [params], _ = sent("""t --images d/a.PNG @f --pages '{"scan":"@f"}'""")
    assert params == {"images": [PICTURE, b"a\r\n\n"], "pages": [{"scan": b"a\r\n\n"}]}


def test_a_refusal_does_not_show_the_bytes():
    _, result = sent("t --image d/a.PNG", record(image=BINARY | {"maxLength": 7}))
    assert statuses(result) == ["rejected"]
    assert '"name":"a.PNG"' in result.stderr
    assert "x89" not in result.text()


class Page(BaseModel):
    scan: bytes


def test_typed_functions_get_bytes():
    got = []

    def store(data: bytes, named: Upload, pages: list[Page], maybe: bytes | None = None):
        got.extend([data, named, pages[0].scan, maybe])

    tool = ScriptedTool.builder("test").tool(store).build()
    result = tool.execute(SAVE + """store --data d/a.PNG --named d/a.PNG --pages '[{"scan":"@d/a.PNG"}]' --maybe f""")
    assert got == [PICTURE, PICTURE, PICTURE, b"a\r\n\n"], result.stderr
    assert (type(got[0]), got[1].name) == (bytes, "a.PNG")


def test_media_types_are_not_the_hosts():
    mimetypes.add_type("application/x-local", ".local-kind")
    assert Upload(b"", "a.local-kind").media_type == "application/octet-stream"


def test_an_upload_survives_copying():
    upload = Upload(PICTURE, "a.png", "image/x-own")
    for twin in (copy.deepcopy(upload), pickle.loads(pickle.dumps(upload))):
        assert (twin, twin.summary()) == (PICTURE, upload.summary())


def test_a_call_survives_json():
    params = {
        "n": [ExactFloat("19.90"), ExactFloat("1e23"), 0.1, 10**30, True, None],
        "pages": [{"scan": Upload(PICTURE, "é\udcff.png")}, Upload(b"", "empty")],
        "uploads": {"text": "\udcff\\udcff\0", "base64": "AA=="},
    }
    call = Call("1", "t", params, "\udc80", 1, False, len(PICTURE))
    twin = Call.from_json(call.to_json().encode().decode())
    assert (twin, repr(twin)) == (call, repr(call))


@pytest.mark.parametrize("value", ["--help", "-h", "--dry-run", "--dry_run", "--help=me", "--dry-run=true"])
@pytest.mark.parametrize("schema", [SCHEMA, {}])
@pytest.mark.parametrize(
    "form",
    [
        't --text "$x"',
        "t --text '{}'",
        't --tags a "$x"',
        't --force "$x"',
        "t --force '{}'",
        't --id 1 "$x"',
        'y="see $x"; t --text $y',
        'echo "$x" | xargs t --text',
        'echo "$x" | xargs -I% t --tags a %',
        'f() {{ t --tags a "$@"; }}; f "$x"',
    ],
)
def test_a_value_is_never_taken_for_a_switch(form, schema, value):
    got, result = sent(f"x={value}; {form.format(value)}", schema)
    assert result.stdout == ""
    assert result.success == bool(got)
    assert not got or "-h" in str(got)


def test_a_quoted_item_is_not_a_switch():
    assert sent("t --tags a '--dry-run'")[1].exit_code == 2


@pytest.mark.parametrize(
    ("script", "start"),
    [
        ("t --help", "t"),
        ("t -h", "t"),
        ("t --tags a --help", "t"),
        ('for name in t; do "$name" --help; done', "t"),
        ("t --id 1 --dry-run", '{"id":1}'),
        ("t --id 1 '--dry-run'", '{"id":1}'),
        ("x=1; timeout 5 t --id $x --dry-run", '{"id":1}'),
        ("echo 1 | xargs t --dry-run --id", '{"id":1}'),
        ("echo 1 | xargs -I{} t --id {} --dry-run", '{"id":1}'),
        ("f() { t --id $1 --force --dry-run; }; f 1", '{"id":1,'),
        ("dry=1; t --id 1 ${dry:+--dry-run}", '{"id":1}'),
    ],
)
def test_a_switch_that_the_script_spells_out(script, start):
    got, result = sent(script)
    assert (got, result.exit_code, result.stderr) == ([], 0, "")
    assert result.stdout.removeprefix("Usage: ").startswith(start)
