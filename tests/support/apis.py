"""Small OpenAPI documents, and scripts run against a recording server."""

from scripted_tool import ScriptedTool
from scripted_tool.sources import openapi


def document(path="/t", method="post", schemas=None, **operation):
    """With one operation, `t`."""
    paths = {path: {method: {"operationId": "t", **operation}}}
    return {"openapi": "3.2.0", "paths": paths, "components": {"schemas": schemas or {}}}


def body(schema, media_type="application/json", **more):
    return {"required": True, "content": {media_type: {"schema": schema, **more}}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def build(api):
    return ScriptedTool.builder("test").tools(api).build()


def execute(server, spec, script, **options):
    with openapi.load(spec, base_url=server.url, **options) as api:
        return build(api).execute(script)


def sent(server, spec, script, **options):
    """The last request of a script that succeeds."""
    result = execute(server, spec, script, **options)
    assert result.success, result.stderr
    return server.seen[-1]


def refusal(server, spec, script, **options):
    """Why no request was made."""
    before = len(server.seen)
    result = execute(server, spec, script, **options)
    assert (result.exit_code, len(server.seen)) == (2, before)
    return result.stderr
