"""From a response to what a script sees: bytes, headers, pages and redirects."""

import base64
import json
from urllib.parse import parse_qs, urlsplit

import pytest

from scripted_tool import Pause, ScriptedTool, ToolDef
from scripted_tool.sources import openapi
from tests.support.apis import document, execute, sent
from tests.support.kit import INTEGER
from tests.support.serving import recording

READ = document(method="get")
KEY = "k3y-of-the-host-0123"
CREDENTIALS = {"headers": {"X-Key": KEY}, "query": {"key": KEY}, "auth": ("ann", KEY)}


@pytest.mark.parametrize(
    ("headers", "content"),
    [
        ({}, b"\x89PNG\xff"),
        ({"Content-Type": "text/csv"}, b"caf\xe9"),
        ({"Content-Type": "text/csv; charset=utf-8"}, b"\xef\xbb\xbfa,b\r\n1,\xff"),
        ({"Content-Type": "text/plain; charset=unheard-of"}, b"a\nb"),
        ({"Content-Type": "application/json"}, b"1\n2\n"),
        ({"Content-Type": "application/json", "Content-Disposition": "attachment"}, b'{\n "a": 1\n}'),
        ({"Content-Type": "text/plain; charset=latin-1", "Content-Disposition": "attachment"}, b"caf\xe9"),
    ],
)
def test_bytes_arrive_exactly(server, headers, content):
    server.answer = lambda request: (200, headers, content)
    assert base64.b64decode(execute(server, READ, "t | base64", **CREDENTIALS).stdout) == content


def test_a_file_by_the_document_arrives_exactly(server):
    server.answer = lambda request: (200, {"Content-Type": "text/plain"}, b"one line")
    spec = document(method="get", responses={"200": {"content": {"*/*": {"schema": {"format": "binary"}}}}})
    assert execute(server, spec, "t").stdout == "one line"


def test_a_choice_of_what_to_accept(server):
    content = {"text/csv": {}, "application/json; v=2": {}}
    sent(server, document(responses={"200": {"content": content}}), "t; t --accept text/csv")
    assert [each.headers["Accept"] for each in server.seen] == ["application/json; v=2", "text/csv"]


@pytest.mark.parametrize(
    ("media_type", "content", "rest"),
    [
        ("application/json", b'{\n"a": 19.90}', '"body":{"a": 19.90}}'),
        ("text/plain", b"a\n", r'"body":"a\n"}'),
        ("image/png", b"\xff", '"body":"/w==","encoding":"base64"}'),
        ("text/plain", b"", '"body":null}'),
    ],
)
def test_include(server, media_type, content, rest):
    server.answer = lambda request: (201, {"Content-Type": media_type, "Echo": KEY, "Set-Cookie": "sid=1"}, content)
    printed = execute(server, READ, "t --include", **CREDENTIALS).stdout
    assert printed.endswith(f"{rest}\n")
    whole = json.loads(printed)
    assert (whole["status"], whole["headers"]["content-type"]) == (201, media_type)
    assert whole["headers"]["echo"] == whole["headers"]["set-cookie"] == "[redacted]"


def test_include_does_not_make_a_failure_succeed(server):
    server.answer = lambda request: (404, {"X-Why": "gone"}, b"x" * 9000)
    result = execute(server, READ, "t --include")
    assert (result.exit_code, result.stdout) == (1, "")
    assert '"x-why":"gone"' in result.stderr
    assert "7,000 more characters" in result.stderr


def test_a_location_with_no_body_is_printed(server):
    server.answer = lambda request: (201, {"Location": "/made/42"}, b"")
    assert execute(server, document(), "t").stdout == "/made/42\n"


PAGED = document(
    method="get", parameters=[{"name": name, "in": "query", "schema": INTEGER} for name in ("page", "size", "user")]
)


def three_pages(request):
    query = {name: int(value) for name, [value] in parse_qs(urlsplit(request.target).query).items() if name != "key"}
    page, user = query.get("page", 1), f"&user={query['user']}" if "user" in query else ""
    link = f'</by-id/7?size=5&page={page + 1}{user}&key={KEY}>; title="a, b"; rel="next", </t?page=3>; rel=last'
    return 200, {"Link": link if page < 3 else '</t?page=1>; rel="first"'}, [page]


@pytest.mark.parametrize(
    ("script", "pages"),
    [
        ("t", [2]),
        ("t; t", [2]),
        ("t; t --page 2", [3]),
        ("t; t --page 2; t --page 3", []),
        ("t; t --page 2 --size 5; t --page 3 --size 5", []),
        ("t --page 3; t --page 2; t --page 1", []),
        ("t --user 1 --page 2; t --user 2 --page 3", [3]),
    ],
)
def test_a_page_that_was_never_fetched_gets_a_note(server, script, pages):
    server.answer = three_pages
    result = execute(server, PAGED, script, **CREDENTIALS)
    assert [int(note.partition("--page ")[2][0]) for note in result.notes] == pages
    assert KEY not in result.text()


def test_a_loop_leaves_only_a_few_notes(server):
    server.answer = three_pages
    notes = execute(server, PAGED, "for n in {1..30}; do t --user $n; done").notes
    assert (len(notes), notes[-1]) == (11, "and 20 more notes from tools")


def test_notes_outlast_a_pause(server):
    server.answer = three_pages
    with openapi.load(PAGED, base_url=server.url) as api:
        builder = ScriptedTool.builder("t").tools(api).tool(ToolDef("save", "Save"), lambda args: None)
        tool = builder.approve(lambda request: Pause()).build()
        paused = tool.execute("t --user 1; t --page 2; save; t --page 3")
        [note] = tool.resume(paused.run_id, {paused.pending[0].id: True}).notes
    assert "user=1" in note
    assert [each.target for each in server.seen].count("/t?user=1") == 1


def redirecting(location, status=302):
    return lambda request: (status, {"Location": location}, b"") if request.target[:2] == "/t" else (200, {}, "here")


def test_a_read_is_redirected_within_its_origin_with_its_credentials(server):
    server.answer = redirecting(f"/new?a=1&key={KEY}")
    assert execute(server, READ, "t", **CREDENTIALS).stdout == "here\n"
    first, second = server.seen
    assert second.target == f"/new?a=1&key={KEY}"
    assert (second.headers["X-Key"], second.headers["Authorization"]) == (KEY, first.headers["Authorization"])


def test_another_origin_must_be_named_and_gets_no_credentials(server):
    with recording(lambda request: (302, {"Location": f"{server.url}/back"}, b"")) as other:
        server.answer = redirecting(f"{other.url}/file?signed=1")
        refused = execute(server, READ, "t", **CREDENTIALS)
        assert f"the host has not allowed redirects to {other.url}" in refused.stderr
        assert other.seen == []
        assert execute(server, READ, "t", allow_redirects=[other.url], **CREDENTIALS).stdout == "here\n"
    for request, target in ((other.seen[0], "/file?signed=1"), (server.seen[-1], "/back")):
        assert (request.target, request.headers["X-Key"], request.headers["Authorization"]) == (target, None, None)


def test_a_write_is_not_redirected(server):
    server.answer = redirecting("/new", 307)
    assert "to /new (not followed: a write is never redirected)" in execute(server, document(), "t").stderr
    assert len(server.seen) == 1


@pytest.mark.parametrize(("status", "then"), [(307, [("POST", b"{}")]), (303, [("GET", b"")]), (302, [])])
def test_a_post_that_is_a_read(server, status, then):
    server.answer = redirecting("/new", status)
    execute(server, document(requestBody={}), "t --body {}", read_only="POST /t")
    assert [(each.method, each.body) for each in server.seen[1:]] == then


def test_a_loop_of_redirects_ends(server):
    server.answer = redirecting("/t")
    assert "too many redirects" in execute(server, READ, "t").stderr


@pytest.mark.parametrize(("documented", "effect"), [(["303"], "done"), (["201", "303"], "unknown"), ([], "unknown")])
def test_a_redirect_that_is_a_writes_documented_answer_is_no_failure(server, documented, effect):
    server.answer = lambda request: (303, {"Location": "/t/1"}, b"See other")
    result = execute(server, document(responses={status: {} for status in documented}), "t")
    assert (result.calls[0].effect, result.stdout, len(server.seen)) == (effect, "/t/1\n" * (effect == "done"), 1)
