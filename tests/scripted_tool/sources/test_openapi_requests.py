"""From flags to the bytes of a request."""

import json
from email import message_from_bytes

import pytest

from scripted_tool import Pause, RunStore, ScriptedTool
from scripted_tool.sources import openapi
from tests.support.apis import body, document, execute, ref, refusal, sent
from tests.support.kit import INTEGER, STRING, array, record

BINARY = {"type": "string", "format": "binary"}
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
VALUES = ("x", '["x","y,z"]', '{"R":"1","G":"2"}')


def with_parameter(location, path="/t", **parameter):
    return document(path, "get", parameters=[{"name": "p", "in": location, **parameter}])


@pytest.mark.parametrize(
    ("location", "style", "explode", "expected"),
    [
        ("path", "simple", False, "/x /x,y%2Cz /R,1,G,2"),
        ("path", "simple", True, "/x /x,y%2Cz /R=1,G=2"),
        ("path", "label", False, "/.x /.x,y%2Cz /.R,1,G,2"),
        ("path", "label", True, "/.x /.x.y%2Cz /.R=1.G=2"),
        ("path", "matrix", False, "/;p=x /;p=x,y%2Cz /;p=R,1,G,2"),
        ("path", "matrix", True, "/;p=x /;p=x;p=y,z /;R=1;G=2"),
        ("query", "form", False, "/?p=x /?p=x,y%2Cz /?p=R,1,G,2"),
        ("query", "form", True, "/?p=x /?p=x&p=y,z /?R=1&G=2"),
        ("query", "spaceDelimited", False, "/?p=x /?p=x%20y%2Cz /?p=R%201%20G%202"),
        ("query", "pipeDelimited", False, "/?p=x /?p=x%7Cy%2Cz /?p=R%7C1%7CG%7C2"),
        ("query", "deepObject", True, "/?p=x /?p%5B0%5D=x&p%5B1%5D=y,z /?p%5BR%5D=1&p%5BG%5D=2"),
    ],
)
def test_styles(server, location, style, explode, expected):
    spec = with_parameter(location, "/{p}" if location == "path" else "/", style=style, explode=explode)
    sent(server, spec, "; ".join(f"t --p '{value}'" for value in VALUES))
    assert [each.target for each in server.seen] == expected.split()


@pytest.mark.parametrize(
    ("location", "header", "expected"),
    [("header", "p", ["x", "x,y", "R,1,G,2"]), ("cookie", "Cookie", ["p=x", "p=x; p=y", "R=1; G=2"])],
)
def test_headers_and_cookies(server, location, header, expected):
    sent(server, with_parameter(location), "; ".join(f"t --p '{value.replace(',z', '')}'" for value in VALUES))
    assert [each.headers[header] for each in server.seen] == expected


@pytest.mark.parametrize(
    ("parameter", "flags", "query"),
    [
        ({"allowReserved": True}, "--p 'a/b%20c%&d=#'", "p=a/b%20c%25%26d%3D%23"),
        ({"content": {"application/json": {"schema": record(a=INTEGER)}}}, "--p.a 1", "p=%7B%22a%22%3A1%7D"),
        ({"name": "$top"}, "--top 1", "%24top=1"),
        ({"name": "Date<="}, "--Date_lte 1", "Date%3C%3D=1"),
        ({"name": "include"}, "--include a --http_include", "include=a"),
        ({"in": "querystring", "content": {FORM: {"schema": record(a=INTEGER)}}}, "--p.a 1", "a=1"),
        ({"schema": STRING | {"enum": [1, 2]}}, "--p 2", "p=2"),
        ({"schema": INTEGER | {"enum": ["1", "2"]}}, "--p 2", "p=2"),
        ({"schema": array(STRING) | {"enum": ["a", "b"]}}, "--p a b", "p=a&p=b"),
        ({"schema": INTEGER | {"readOnly": True}}, "--p 2", "p=2"),
        ({"schema": INTEGER | {"default": 3}, "required": True}, "", "p=3"),
        ({"schema": {"enum": ["List"]}, "required": True}, "", "p=List"),
        ({"schema": INTEGER | {"default": 3}}, "", ""),
    ],
)
def test_query_parameters(server, parameter, flags, query):
    assert sent(server, with_parameter("query", **parameter), f"t {flags}").target.partition("?")[2] == query


def test_an_approval_shows_a_default_and_does_not_hold_for_another(server):
    store = RunStore()

    def with_default(currency):
        schema = {"properties": {"currency": {"default": currency}}, "required": ["currency"]}
        return openapi.load(document(requestBody=body(schema)), base_url=server.url)

    def built(api):
        return ScriptedTool.builder("t").tools(api).approve(lambda _: Pause()).store(store).build()

    with with_default("EUR") as before, with_default("USD") as after:
        first = built(before).execute("t --dry-run; t")
        assert (first.stdout, first.pending[0].params) == ('{"currency":"EUR"}\n', {"currency": "EUR"})
        built(after).resume(first.run_id, {first.pending[0].id: True})
    assert not server.seen


def test_a_default_never_chooses_what_a_write_changes(server):
    parameters = [{"name": "id", "in": "path", "schema": {"default": "me"}}]
    assert sent(server, document("/{id}", "get", parameters=parameters), "t").target == "/me"
    assert "missing --id" in refusal(server, document("/{id}", "delete", parameters=parameters), "t")


@pytest.mark.parametrize(
    ("path", "flags", "target"),
    [
        ("/a#label=1", "", "/a"),
        ("/a/{id}", "--id 7", "/a/7"),
        ("/rest?method=a.b&raw", "", "/rest?method=a.b&raw"),
        ("/find?q={text}&n={n}&v=1", "--q 'a&b'", "/find?v=1&q=a%26b"),
        ("/find{?q,n}", "--n 1", "/find?n=1"),
        ("@example.com/a", "", "/@example.com/a"),
        *((f"/v1/{each}:get", "--name 'a/b c'", "/v1/a/b%20c:get") for each in ("{+name}", "{name+}", "{name=a/*}")),
    ],
)
def test_paths(server, path, flags, target):
    assert sent(server, document(path), f"t {flags}").target == target


@pytest.mark.parametrize(
    ("parameter", "options", "target"),
    [
        ({"x-multi-segment": True}, {}, "/a/b"),
        ({"x-ms-skip-url-encoding": True}, {}, "/a/b"),
        ({"schema": {"pattern": "^a/[^/]+$"}}, {}, "/a%2Fb"),
        ({"example": "docs/index.md"}, {}, "/a%2Fb"),
        ({}, {"allow_slashes": ["p"]}, "/a%2Fb"),
        ({}, {"multi_segment": "t.p"}, "/a/b"),
    ],
)
def test_a_slash_where_the_document_or_the_host_says_so(server, parameter, options, target):
    spec = with_parameter("path", "/{p}{q}", **parameter)
    assert sent(server, spec, "t --p a/b --q c", **options).target == f"{target}c"
    assert "cannot hold a slash" in refusal(server, spec, "t --p a/b --q c/d", **options)
    assert "cannot be" in refusal(server, spec, "t --p a/.. --q c", **options)


def test_a_pattern_that_forbids_slashes_does_not_allow_them(server):
    assert "slash" in refusal(server, with_parameter("path", "/{p}", schema={"pattern": "[^/]+"}), "t --p a/b")


def test_the_methods_of_version_3_2(server):
    spec = document(method="query", requestBody=body(record(a=INTEGER)))
    spec["paths"]["/t"]["additionalOperations"] = {"COPY": {"operationId": "duplicate"}}
    assert [call.read_only for call in execute(server, spec, "t --a 1; duplicate").calls] == [True, False]
    assert [(each.method, each.body) for each in server.seen] == [("QUERY", b'{"a":1}'), ("COPY", b"")]


def parts(request):
    message = message_from_bytes(f"Content-Type: {request.headers['Content-Type']}\n\n".encode() + request.body)
    return [
        (each.get_param("name", header="content-disposition"), each.get_filename(), each["Content-Type"], content)
        for each in message.get_payload()
        for content in [each.get_payload(decode=True)]
    ]


def test_multipart_has_names_and_types(server):
    schema = record(meta=record(k=INTEGER), xml=STRING, tags=array(STRING), logo={}, files=array(BINARY))
    encoding = {"xml": {"contentType": "text/xml"}, "tags": {"explode": False}, "logo": {"contentType": "image/*"}}
    content = {"application/json": {"schema": schema}, MULTIPART: {"schema": schema, "encoding": encoding}}
    script = (
        """meta='{"k":1}'; """
        + r"printf '\0\377' > a.png; t --meta $meta --xml '<a/>' --tags a b --logo a.png --files a.png"
    )
    assert parts(sent(server, document(requestBody={"content": content}), script)) == [
        ("meta", None, "application/json", b'{"k":1}'),
        ("xml", None, "text/xml", b"<a/>"),
        ("tags", None, None, b"a,b"),
        ("logo", "a.png", "image/png", b"\0\xff"),
        ("files", "a.png", "image/png", b"\0\xff"),
    ]


def test_a_form_keeps_each_fields_style(server):
    schema = record(a=array(INTEGER), b=array(INTEGER), c=array(INTEGER), d=record(k=INTEGER))
    spec = document(requestBody=body(schema, FORM, encoding={"b": {"explode": False}, "c": {"style": "deepObject"}}))
    assert sent(server, spec, "t --a 1 2 --b 1 2 --c [] --d.k 1").body == b"a=1&a=2&b=1,2&c=&d=%7B%22k%22%3A1%7D"


PATCHES = [f"application/{each}" for each in ("json-patch+json", "merge-patch+json", "strategic-merge-patch+json")]


@pytest.mark.parametrize(
    ("flags", "media_type"),
    [
        ("""--body '{"a":1}'""", PATCHES[2]),
        ("""--body '[{"op":"add"}]'""", PATCHES[0]),
        (f"""--body '{{"a":1}}' --content_type {PATCHES[1]}""", PATCHES[1]),
        ("""--body '{"a":1}' --content_type application/apply-patch+yaml""", "application/apply-patch+yaml"),
    ],
)
def test_each_kind_of_patch(server, flags, media_type):
    content = {each: {"schema": {"type": "object"}} for each in (*PATCHES, "application/apply-patch+yaml")}
    spec = document(requestBody={"content": content})
    request = sent(server, spec, f"t {flags}")
    assert (request.headers["Content-Type"], request.body.decode()) == (media_type, flags.split("'")[1])
    assert "cannot be sent as" in refusal(server, spec, f"t --body {{}} --content_type {PATCHES[0]}")


def test_flags_or_a_file(server):
    content = {"image/*": {"schema": BINARY}, "application/json;v=2": {"schema": record("url", url=STRING)}}
    spec = document(requestBody={"required": True, "content": content})
    sent(server, spec, r"t --url u; printf '\377' > a.png; t --body a.png")
    assert [(each.headers["Content-Type"], each.body) for each in server.seen] == [
        ("application/json;v=2", b'{"url":"u"}'),
        ("image/png", b"\xff"),
    ]
    assert "required" in refusal(server, spec, "t")
    assert "the whole body" in refusal(server, spec, "echo > f; t --url u --body f")


PETS = {
    "Pet": record("kind", kind=STRING) | {"discriminator": {"propertyName": "kind", "mapping": {"dog": "Dog"}}},
    "Dog": {"allOf": [ref("Pet"), record("bark", bark=INTEGER)]},
    "Cat": {"allOf": [ref("Pet"), record(lives=INTEGER, friend=ref("Pet"))]},
    "Lion": {"allOf": [ref("Cat"), record(mane=STRING)]},
}


@pytest.mark.parametrize("choices", [{}, {"oneOf": [ref("Dog"), ref("Cat"), ref("Lion")]}])
def test_a_base_stands_for_its_subtypes(server, choices):
    spec = document(schemas=PETS | {"Pet": PETS["Pet"] | choices}, requestBody=body(array(ref("Pet"))))
    pets = [{"kind": "Cat", "friend": {"kind": "dog", "bark": 1}}, {"kind": "Lion", "mane": "m", "lives": 1}]
    assert json.loads(sent(server, spec, f"t --body '{json.dumps(pets)}'").body) == pets
    for wrong in ({"kind": "dog"}, {"kind": "dog", "bark": 1, "lives": 1}, {"kind": "Cat", "livs": 1}):
        refusal(server, spec, f"t --body '{json.dumps([wrong])}'")


def test_the_properties_of_subtypes_are_flags(server):
    spec = document(schemas=PETS, requestBody=body(ref("Pet")))
    assert sent(server, spec, "t --kind dog --bark 2").body == b'{"kind":"dog","bark":2}'


def test_alternatives_may_overlap(server):
    spec = document(requestBody=body({"oneOf": [record(a=INTEGER), record(a=INTEGER, b=INTEGER)]}))
    assert sent(server, spec, "t --body.a 1").body == b'{"a":1}'


def test_swagger(server):
    def parameter(name, location, **more):
        return {"name": name, "in": location, "type": "array", "items": INTEGER, **more}

    lists = [parameter(each, "query", collectionFormat=each) for each in ("multi", "pipes", "tsv")]
    upload = [parameter("file", "formData", type="file", required=True), parameter("ids", "formData")]
    operations = {
        "get": {"parameters": [*lists, parameter("csv", "query"), parameter("key", "query")]},
        "put": {"parameters": [{"name": "it", "in": "body", "schema": {"$ref": "#/definitions/It"}}]},
        "post": {"parameters": upload},
        "patch": {"parameters": upload[1:]},
    }
    spec = {
        "swagger": "2.0",
        "paths": {"/t": operations},
        "definitions": {"It": record(a=INTEGER | {"x-nullable": True})},
        "securityDefinitions": {"k": {"type": "apiKey", "in": "query", "name": "key"}},
    }
    script = "get_t --multi 1 2 --pipes 1 2 --tsv 1 2 --csv 1 2; put_t --a null; patch_t --ids 1 2"
    request = sent(server, spec, f"{script}; printf x > f; post_t --file f --ids 1 2")
    assert server.seen[0].target == "/t?multi=1&multi=2&pipes=1%7C2&tsv=1%092&csv=1,2"
    assert [each.body for each in server.seen[1:3]] == [b'{"a":null}', b"ids=1,2"]
    assert parts(request) == [("file", "f", "application/octet-stream", b"x"), ("ids", None, None, b"1,2")]
    assert "unknown flag --key" in refusal(server, spec, "get_t --key 1")


def test_a_closed_object_can_be_extended(server):
    closed = record(a=INTEGER) | {"additionalProperties": False}
    spec = document(requestBody=body(array({"allOf": [closed, record(b=INTEGER)]})))
    assert sent(server, spec, """t --body '[{"a":1,"b":2}]'""").body == b'[{"a":1,"b":2}]'
    assert "unknown key c" in refusal(server, spec, """t --body '[{"c":1}]'""")


OWNED = {"type": "object", "properties": {"id": INTEGER | {"readOnly": True}, "name": STRING}, "required": ["id"]}


@pytest.mark.parametrize("flag", ["--json", "--body"])
def test_what_was_read_can_be_sent_back_without_its_read_only_keys(server, flag):
    whole = {"allOf": [ref("Owned"), {"properties": {"parts": array(ref("Owned"))}}]}
    parameters = [{"name": "name", "in": "query"}] * (flag == "--body")
    spec = document(schemas={"Owned": OWNED}, requestBody=body(whole), parameters=parameters)
    result = execute(server, spec, f"""t {flag} '{{"id":1,"name":"a","parts":[{{"id":2,"name":"b"}}]}}'""")
    assert server.seen[-1].body == b'{"name":"a","parts":[{"name":"b"}]}'
    assert result.notes == ["t left out id, parts.id: the API does not let a request set them"]
    assert "does not let a request set id" in refusal(server, spec, f"""t {flag} '{{"id":1}}'""")
    assert "unknown flag --id" in refusal(server, spec, "t --id 1")


@pytest.mark.parametrize(
    ("parameter", "value", "place"),
    [
        ({"schema": array(INTEGER)}, "[]", "p"),
        ({"schema": {"type": "object"}}, '{"ids":[]}', "p[ids]"),
        ({"schema": {"type": "object"}, "style": "deepObject"}, '{"a":{"owner":null}}', "p[a][owner]"),
    ],
)
def test_a_filter_that_a_url_cannot_hold_stops_a_write_and_is_noted_for_a_read(server, parameter, value, place):
    parameters, script = [{"name": "p", "in": "query", **parameter}], f"""t --json '{{"p":{value}}}'"""
    assert f"--{place} is null or empty" in refusal(server, document(method="delete", parameters=parameters), script)
    [note] = execute(server, document(method="get", parameters=parameters), script).notes
    assert note.startswith(f"t left out {place}:")


@pytest.mark.parametrize("media_type", ["application/x-www-form-urlencoded", "multipart/form-data"])
def test_a_field_that_a_form_cannot_hold_is_noted(server, media_type):
    schema = {"properties": {"a": STRING | {"nullable": True}, "b": array(STRING), "c": STRING}}
    result = execute(server, document(requestBody=body(schema, media_type)), """t --json '{"a":null,"b":[],"c":""}'""")
    assert result.notes == ["t left out a, b: this request has no way to say null or empty"]


def test_an_item_never_arrives_as_two(server):
    spec = with_parameter("query", schema=array(STRING), style="pipeDelimited")
    assert "would arrive as two items" in refusal(server, spec, "t --p 'a|b' c")
    assert "would arrive as two items" in refusal(server, with_parameter("header"), """t --p '["a,b","c"]'""")


def test_null_in_a_merge_patch_is_null(server):
    spec = document(method="patch", requestBody=body(OWNED, "application/merge-patch+json"))
    assert sent(server, spec, "t --name null").body == b'{"name":null}'


def test_a_text_body_is_in_the_charset_that_it_names(server):
    spec = document(requestBody=body(STRING, "text/plain; charset=iso-8859-1"))
    assert sent(server, spec, "t --body é").body == b"\xe9"
    assert "has no '€'" in refusal(server, spec, "t --body €")
