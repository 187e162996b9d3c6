"""Hidden credentials: what is hidden, what is left alone, and the writes that would store the mark."""

import json
import random
from urllib.parse import quote, quote_plus

import pytest
from fastapi import FastAPI, Request, Response

from scripted_tool import ScriptedTool, ToolDef, Workspace
from scripted_tool.sources import openapi
from scripted_tool.sources.redaction import redact, secret
from tests.support.deno_kit import code_tool
from tests.support.kit import STRING, echo, record, statuses
from tests.support.serving import served

TOKEN = "s3cr3t/T0ken+="
HEADERS = {"Authorization": f"Bearer {TOKEN}", "X-Project-Key": "acme-prod", "Cookie": "account=482913; pin=735102"}
BODY = {"content": {"application/json": {"schema": record(hook={}, key=STRING, a={})}}}
PATHS = {"/": {"get": {"operationId": "fetch"}, "put": {"operationId": "store", "requestBody": BODY}}}
app = FastAPI()
kept = {}


@app.get("/")
def fetch():
    return Response(kept["body"], media_type=kept["type"])


@app.put("/")
async def store(request: Request):
    kept["body"] = await request.body()


@pytest.fixture(scope="module")
def url():
    with served(app) as address:
        yield address


@pytest.fixture(scope="module")
def api(url):
    with openapi.load({"openapi": "3.1.0", "paths": PATHS}, base_url=url, headers=HEADERS) as source:
        yield source


def holding(body, tools, media_type="application/json"):
    kept.update(body=body, type=media_type)
    save = ToolDef("save", "Save.", record(text=STRING, data={}, file={"type": "string", "format": "binary"}))
    return ScriptedTool.builder("t").tools(tools).tool(save, lambda args: "saved").build()


@pytest.mark.parametrize(
    "body",
    [
        '{"account":482913,"at":1748291300,"rate":0.735102,"n":-735102e3,"price":19.90}',
        '{"acme-prod":1,"482913":2,"735102":3}',
        '["/acme-prod/x","acme-production","acme-prod-eu","my_acme-prod","acme-prod.example.com","1748291300"]',
        r'["\u00e9\/","0.735102","\u735102"]',
    ],
)
def test_what_only_contains_a_value_is_left_as_it_was(api, body):
    assert holding(body, api).execute("fetch").stdout == f"{body}\n"


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ('{"pin":735102,"price":19.90}', '{"pin":"[redacted]","price":19.90}'),
        (f'{{"{TOKEN}" :"x{TOKEN}x"}}', '{"[redacted]" :"x[redacted]x"}'),
        (r'["s3cr3t\/T0ken\u002B=","/a/s3cr3t%2FT0ken%2B%3D/b"]', '["[redacted]","/a/[redacted]/b"]'),
        (
            r'["a\nacme-prod.","p%3Dacme-prod","鍵acme-prod\ud83d"]',
            r'["a\n[redacted].","p%3D[redacted]","鍵[redacted]\ud83d"]',
        ),
    ],
)
def test_a_credential_is_hidden_and_the_json_stays_valid(api, body, shown):
    assert holding(body, api).execute("fetch").stdout == f"{shown}\n"


@pytest.mark.parametrize("media_type", ["text/plain", "application/octet-stream"])
def test_in_other_media_too(api, media_type):
    lines = '{"account":482913}\n{"pin":735102}\n'
    assert holding(lines, api, media_type).execute("fetch").stdout == lines.replace("735102", '"[redacted]"')
    text = f"{{account=482913 1748291300 {TOKEN}\n"
    assert holding(text, api, media_type).execute("fetch").stdout == "{account=[redacted] 1748291300 [redacted]\n"


def test_generated_secrets_in_generated_json():
    chance = random.Random(1)
    for _ in range(300):
        value = "".join(chance.choices('nu0aB7"\\/+ %é,:', k=chance.randint(4, 16))).join("n7")
        forms = [value, json.dumps(value)[1:-1], quote(value, safe=""), quote_plus(value)]
        others = [17.5, None, {"\n": '\\"'}]
        text = json.dumps([f"key={chance.choice(forms)}&", *others], ensure_ascii=chance.random() < 0.5)
        assert json.loads(redact(text, [secret(value, "token")], "#")) == ["key=#&", *others], value


def test_a_code_tools_message_is_treated_alike():
    body = "throw JSON.stringify({prod: '/prod/x', kind: 'product', limit: config.limit, url: `/${config.token}/`})"
    result = code_tool(body, config={"stage": "prod", "limit": 1000, "token": "sesame"}).execute("t")
    assert json.loads(result.calls[0].output) == {
        "prod": "/prod/x",
        "kind": "product",
        "limit": 1000,
        "url": "/[hidden]/",
    }


@pytest.mark.parametrize(
    ("script", "place"),
    [
        ("fetch | store --json -", "--hook"),
        ('save --text "$(fetch | jq -r .hook.key)"', "--text"),
        ("""save --json '{"data": [{"\\u005bredacted]": 1}]}'""", "--data"),
        ("fetch | jq -r .hook.key | save", "stdin"),
    ],
)
def test_a_write_that_holds_the_mark_is_refused(api, script, place):
    body = json.dumps({"hook": {"key": TOKEN}})
    result = holding(body, [tool.replace(category="renamed") for tool in api]).execute(script)
    assert (statuses(result)[-1], kept["body"]) == ("rejected", body)
    assert f"{place} holds [redacted], which replaced a credential" in result.stderr


def test_also_in_a_later_run_and_not_once_it_is_left_out(api):
    workspace, body = Workspace(), json.dumps({"key": TOKEN, "a": 1})
    holding(body, api).execute("fetch > record", workspace=workspace)
    tool = holding(body, api)
    assert statuses(tool.execute("store --json - < record", workspace=workspace)) == ["rejected"]
    assert tool.execute("jq 'del(.key)' record | store --json -", workspace=workspace).success
    assert kept["body"] == b'{"a":1}'


def test_the_mark_is_plain_text_for_a_read_and_where_nothing_is_hidden(api, url):
    find = ToolDef("search", "Search.", read_only=True), echo
    assert holding("", [*api, find]).execute("search --text '[redacted]'").success
    with openapi.load({"openapi": "3.1.0", "paths": PATHS}, base_url=url, headers={"X-Region": "europe"}) as plain:
        assert holding("", plain).execute("save --text '[redacted]'").success
