"""Documents in several files."""

import json

import pytest

from scripted_tool.sources import openapi
from tests.support.apis import body, build, document, refusal, sent
from tests.support.kit import INTEGER, record
from tests.support.serving import recording

FILES = {
    "api.json": {
        "openapi": "3.1.0",
        "paths": {"/t": {"$ref": "paths/t.json"}},
        "components": {"schemas": {"N": INTEGER}},
    },
    "paths/t.json": {"post": {"operationId": "t", "requestBody": body({"$ref": "../my%20types.json#/Tree"})}},
    "my types.json": {"Tree": record(n={"$ref": "api.json#/components/schemas/N"}, child={"$ref": "#/Tree"})},
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(content))


def test_within_a_folder(server, tmp_path):
    write(tmp_path, FILES)
    assert sent(server, tmp_path / "api.json", "t --child.child.n 1").body == b'{"child":{"child":{"n":1}}}'
    assert "is not an integer" in refusal(server, tmp_path / "api.json", "t --child.n x")


def test_at_an_origin_each_file_is_fetched_once_with_the_credentials(server):
    server.answer = lambda request: (200, {}, FILES.get(request.target[1:].replace("%20", " "), {}))
    sent(server, f"{server.url}/api.json", "t --child.n 1", headers={"X-Key": "k"})
    assert [each.target for each in server.seen] == ["/api.json", "/paths/t.json", "/my%20types.json", "/t"]
    assert {each.headers["X-Key"] for each in server.seen} == {"k"}


@pytest.mark.parametrize("reference", ["../private.json", "%2e%2e/private.json", "link.json", "ROOT/private.json"])
def test_no_file_outside_the_folder_is_read(server, tmp_path, reference):
    spec = document(requestBody=body({"$ref": reference.replace("ROOT", str(tmp_path))}))
    write(tmp_path, {"api/api.json": spec, "private.json": record(hidden=INTEGER)})
    (tmp_path / "api/link.json").symlink_to(tmp_path / "private.json")
    api = openapi.load(tmp_path / "api/api.json", base_url=server.url)
    assert "hidden" not in build(api).execute("help t").stdout
    assert "is outside the document's folder" in api.warnings[0]


def test_nothing_is_fetched_from_another_origin(server, tmp_path):
    with recording() as other:
        write(tmp_path, {"private.json": record(hidden=INTEGER)})
        references = [f"{other.url}/x.json", "moved.json", (tmp_path / "private.json").as_uri()]
        spec = document(requestBody=body({"allOf": [{"$ref": each} for each in references]}))
        server.answer = lambda request: (
            (200, {}, spec) if "api" in request.target else (302, {"Location": other.url}, b"")
        )
        write(tmp_path / "api", {"api.json": spec})
        for place in (f"{server.url}/api.json", tmp_path / "api/api.json", spec):
            assert len(openapi.load(place, base_url=server.url).warnings) == 3
        assert other.seen == []


@pytest.mark.parametrize(
    ("top", "base_url"),
    [
        ({"basePath": "/v1", "schemes": ["https", "http"]}, "OWN/v1"),
        ({"host": "api.example.com", "schemes": ["http", "https"]}, "https://api.example.com"),
        ({"host": "api.example.com:8080", "basePath": "v1/", "schemes": ["http"]}, "http://api.example.com:8080/v1"),
    ],
)
def test_swaggers_server(server, top, base_url):
    server.answer = lambda request: (200, {}, {"swagger": "2.0", "paths": {"/t": {"get": {}}}, **top})
    assert openapi.load(f"{server.url}/api.json").base_url == base_url.replace("OWN", server.url)
