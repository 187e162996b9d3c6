"""A real FastAPI app on loopback, driven from its own openapi.json."""

import json
from enum import StrEnum
from typing import Annotated

import httpx
import pytest
from fastapi import Cookie, Depends, FastAPI, Form, Header, HTTPException, Query, Request, Response, UploadFile
from fastapi.responses import PlainTextResponse
from fastapi.security import APIKeyHeader
from pydantic import BaseModel, Field

from scripted_tool import ScriptedTool
from scripted_tool.sources import openapi
from scripted_tool.sources.openapi import client
from tests.support.kit import both_entries, run, statuses
from tests.support.serving import served

KEY = "k3y/of+the-host"
app = FastAPI(title="Pet Shop")
requests = []


class Kind(StrEnum):
    CAT = "cat"
    DOG = "dog"


class Pet(BaseModel):
    name: str = Field(description="What it answers to")
    kind: Kind = Kind.CAT
    children: list["Pet"] = []


class Note(BaseModel):
    id: int
    text: str


@app.middleware("http")
async def keep(request, respond):
    requests.append(request)
    return await respond(request)


@app.get("/pets/mine")
def my_pets():
    return []


@app.get("/pets/{name}", tags=["pets"])
def get_pet(name: str) -> Pet:
    """Fetch one pet."""
    if name == "nobody":
        raise HTTPException(404, "no such pet")
    return Pet(name=name)


@app.post("/pets", tags=["pets"])
def add_pet(pet: Pet, dry: bool = False) -> Pet:
    return pet


@app.put("/notes/{id}")
def put_note(id: int, note: Note):
    return [id, note.id]


@app.get("/search")
def search(
    q: str = "",
    ids: Annotated[list[int], Query()] = (),
    fuzzy: bool | None = None,
    x_trace: Annotated[str, Header()] = "",
    theme: Annotated[str, Cookie()] = "",
):
    return [q, ids, fuzzy, x_trace, theme]


@app.get("/private")
def private(key: Annotated[str, Depends(APIKeyHeader(name="X-Pass"))], fail: bool = False):
    if fail:
        raise HTTPException(403, f"bad key {key}")
    return {"valid": key == KEY, "key": key}


@app.get("/mirror")
def mirror(request: Request, response: Response, authorization: Annotated[str, Header()] = ""):
    response.set_cookie("session", "first")
    return {"url": str(request.url), "headers": dict(request.headers)}


@app.post("/login")
def login(user: Annotated[str, Form()], roles: Annotated[list[str], Form()]):
    return [user, roles]


@app.post("/upload")
async def upload(file: UploadFile, label: Annotated[str, Form()]):
    return [label, (await file.read()).decode()]


@app.get("/raw")
def raw(body: str, media: str):
    return Response(body.encode("latin-1"), media_type=media)


@app.get("/echo", response_class=PlainTextResponse)
def echo():
    return "plain"


@app.delete("/pets/{name}", status_code=204)
def remove_pet(name: str) -> None:
    pass


def build(api):
    return ScriptedTool.builder("test").tools(api).build()


@pytest.fixture(scope="module")
def url():
    with served(app) as address:
        yield address


@pytest.fixture(scope="module")
def tool(url):
    with openapi.load(f"{url}/openapi.json", headers={"X-Pass": KEY, "X-Region": "europe"}) as api:
        assert api.skipped == {}
        yield build(api)


def output(tool, script):
    result = tool.execute(script)
    assert result.success, result.stderr
    return json.loads(result.stdout)


def test_each_operation_is_a_command_and_only_get_is_read_only(tool):
    definitions = tool.registered_tools()
    assert len(definitions) == 12
    writes = {each.name for each in definitions if not each.read_only}
    assert writes == {"add_pet", "put_note", "login", "upload", "remove_pet"}
    assert tool.execute("pet_shop_echo; remove_pet --name a").stdout == "plain\n"
    assert "get_pet (read-only): Fetch one pet.\n --name string, required\n --include" in tool.system_prompt()


@both_entries
def test_a_script_chains_operations(tool, entry):
    result = run(entry, tool, "get_pet --name 'Ré #1?' | add_pet --json - --kind dog | jq -r '.name, .kind'")
    assert result.stdout == "Ré #1?\ndog\n", result.stderr


def test_query_header_and_cookie_parameters(tool):
    script = "search --q 'a&ids=9 +#é' --ids 1 2 --no-fuzzy --x-trace t1 --theme dark"
    assert output(tool, script) == ["a&ids=9 +#é", [1, 2], False, "t1", "dark"]
    assert output(tool, "search --fuzzy null") == ["", [], None, "", ""]


def test_a_recursive_body_is_validated_all_the_way_down(tool):
    script = """add_pet --name a --children '[{"name": "b", "children": [{"name": "c", "kind": "%s"}]}]'"""
    assert output(tool, script % "dog")["children"][0]["children"][0]["kind"] == "dog"
    refused = tool.execute(script % "fish")
    assert refused.exit_code == 2
    assert '"fish" is not one of "cat", "dog"' in refused.stderr


def test_a_body_that_shares_a_name_with_a_parameter_stays_whole(tool):
    assert output(tool, "put_note --id 1 --body.id 2 --body.text x") == [1, 2]


def test_forms_and_files(tool):
    assert output(tool, "login --user 'a&b=c' --roles x y") == ["a&b=c", ["x", "y"]]
    assert output(tool, "printf 'one\\ntwo' > f; upload --label l --file f") == ["l", "one\ntwo"]


def test_an_http_error_shows_status_and_body(tool):
    result = tool.execute("get_pet --name nobody")
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr == 'get_pet: HTTP 404 Not Found: {"detail":"no such pet"}\n'


def test_json_is_one_line_with_its_numbers_as_sent(tool):
    script = "raw --media application/json --body $'{\\r\\n  \"a  b\": 19.90\\r\\n}'"
    assert tool.execute(script).stdout == '{"a  b": 19.90}\n'


def test_text_is_decoded_and_other_bytes_are_kept(tool):
    assert tool.execute("raw --media 'text/plain; charset=latin-1' --body é").stdout == "é\n"
    assert tool.execute("raw --media image/png --body é | base64").stdout == "6Q==\n"


def test_a_response_past_the_limit_is_refused(tool, monkeypatch):
    monkeypatch.setattr(client, "_MAX_RESPONSE_SIZE", 10)
    assert "HTTP 200 OK, but the response is over 10 bytes" in tool.execute("get_pet --name a").stderr


def test_credentials_are_sent_and_never_seen(tool):
    assert output(tool, "private") == {"valid": True, "key": "[redacted]"}
    failed = tool.execute("private --fail")
    assert "bad key [redacted]" in failed.stderr
    assert output(tool, "mirror")["headers"]["x-region"] == "europe"
    assert KEY not in tool.help() + tool.execute("env; help private --json; mirror").text()
    assert tool.execute("mirror --authorization x").exit_code == 2


class Signed(httpx.Auth):
    def auth_flow(self, request):
        request.headers["X-Token"] = "hunter22"
        yield request


@pytest.mark.parametrize(
    "credentials",
    [
        {"auth": ("ann", "hunter22")},
        {"auth": Signed()},
        {"query": {"api_key": "hunter22/+"}},
        {"headers": {"Authorization": "Bearer hunter22"}},
        {"headers": {"Cookie": "a=b; sid=hunter22"}},
    ],
)
def test_every_kind_of_credential_is_blanked_in_a_response(url, credentials):
    with openapi.load(f"{url}/openapi.json", **credentials) as api:
        seen = build(api).execute("mirror").stdout
    assert "[redacted]" in seen
    assert "hunter22" not in seen
    assert "YW5uOmh1bnRlcjIy" not in seen


def test_cookies_do_not_pass_from_call_to_call(tool):
    assert "cookie" not in output(tool, "mirror >/dev/null; mirror")["headers"]


@pytest.mark.parametrize("value", ["..", ".", "''", "../private", "a/b", "'a\\b'", "'..;'", "mine", "$'a\\nb'"])
def test_no_path_value_reaches_another_path(tool, value):
    requests.clear()
    result = tool.execute(f"get_pet --name {value}")
    assert (result.exit_code, requests) == (2, [])


def test_odd_path_values_arrive_as_they_are(tool):
    for name in ("%2e%2e%2f", "a?b=c", "@host", "{name}", "a.b"):
        assert output(tool, f"get_pet --name '{name}'")["name"] == name


def test_slashes_can_be_allowed_but_never_dot_segments(url):
    with openapi.load(f"{url}/openapi.json", allow_slashes=True) as api:
        requests.clear()
        build(api).execute("get_pet --name a/b; get_pet --name a/../b")
    assert [request.scope["raw_path"] for request in requests] == [b"/pets/a%2Fb"]


def test_a_header_value_cannot_add_a_header(tool):
    result = tool.execute("search --x-trace $'a\\r\\nX-Pass: b'")
    assert (result.exit_code, "printable ASCII" in result.stderr) == (2, True)


def test_a_fetched_document_cannot_send_credentials_to_another_host(url):
    elsewhere = FastAPI(servers=[{"url": url}])
    elsewhere.get("/echo")(echo)
    elsewhere.middleware("http")(keep)
    with served(elsewhere) as address:
        with pytest.raises(ValueError, match="to send credentials there, pass base_url"):
            openapi.load(f"{address}/openapi.json", headers={"X-Pass": KEY})
        requests.clear()
        openapi.load(f"{address}/openapi.json", base_url=url, headers={"X-Pass": KEY}).close()
    assert ["x-pass" in request.headers for request in requests] == [False]


def test_an_api_that_is_down_or_closed_says_so_without_its_url():
    with served(app) as address:
        api = openapi.load(f"{address}/openapi.json", query={"key": KEY})
    tool = build(api)
    result = tool.execute("my_pets")
    assert statuses(result) == ["error"]
    assert result.stderr == "my_pets: no answer from the API (ConnectError); the call was not made\n"
    api.close()
    assert "has closed" in tool.execute("my_pets").stderr


def test_a_document_that_cannot_be_fetched_gives_the_status(url):
    with pytest.raises(ConnectionError, match=r"/nothing\.json: HTTP 404$"):
        openapi.load(f"{url}/nothing.json?key=private")
