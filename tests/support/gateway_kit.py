"""Clients of the gateway, and the users in front of them."""

import asyncio
import json
import os
from contextlib import asynccontextmanager, contextmanager

import httpx2
import mcp
from mcp import types
from mcp.client.streamable_http import streamable_http_client

from scripted_tool.server import asgi_app, gateway
from tests.support.cli import HERE, command, http_gateway
from tests.support.mcp_kit import VERSIONS
from tests.support.serving import eventually, served

_JSON = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


@contextmanager
def target(transport, *args):
    """What a client connects to."""
    if transport == "http":
        with http_gateway(*args) as url:
            yield url
    else:
        program, *rest = command("serve", *args)
        yield mcp.StdioServerParameters(command=program, args=rest, cwd=HERE, env=dict(os.environ))


def talk(server, conversation, protocol="auto", **options):
    async def main():
        async with asyncio.timeout(60), mcp.Client(server, mode=protocol, **options) as client:
            assert client.protocol_version == VERSIONS[protocol]
            return await conversation(client)

    return asyncio.run(main())


async def listed(client):
    [tool] = (await client.list_tools()).tools
    return tool


async def said(client, script, **options):
    result = await client.call_tool((await listed(client)).name, {"commands": script}, **options)
    return result.content[0].text


def ask(server, *scripts, protocol="auto", **options):
    async def conversation(client):
        return [await said(client, script) for script in scripts]

    return talk(server, conversation, protocol, **options)


async def until(condition):
    await asyncio.to_thread(eventually, condition)


def request(id, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}) + "\n"


HELLO = request(1, "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo={"name": "t", "version": ""})


def post(url, body=HELLO, /, **headers):
    return httpx2.post(url, content=body, headers=_JSON | headers, timeout=60, trust_env=False)


@contextmanager
def serving(transport, tool, **options):
    """What a client connects to, in this process."""
    if transport == "http":
        with served(asgi_app(tool, **options), lifespan="on") as url:
            yield f"{url}/mcp"
    else:
        yield gateway(tool, **options)


def with_headers(url, **headers):
    """A transport for one client."""

    @asynccontextmanager
    async def transport():
        async with (
            httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
            streamable_http_client(url, http_client=http) as streams,
        ):
            yield streams

    return transport()


def accept(form, **changes):
    """The form as it is first shown, but for the changes."""
    defaults = {name: field["default"] for name, field in form["properties"].items() if "default" in field}
    return types.ElicitResult(action="accept", content=defaults | changes)


class User:
    """Gives each form the next reply: the fields to change, an action's name, or a result. After the last, accepts."""

    def __init__(self, *replies):
        self.replies = list(replies)
        self.forms = []

    async def __call__(self, context, params):
        self.forms.append(params)
        reply = self.replies.pop(0) if self.replies else {}
        if isinstance(reply, dict):
            return accept(params.requested_schema, **reply)
        return types.ElicitResult(action=reply) if isinstance(reply, str) else reply


class OlderClient:
    """Protocol 2025-11-25 by hand, so that each message can go to any worker."""

    def __init__(self, url, **headers):
        hello = json.loads(HELLO)
        hello["params"]["capabilities"] = {"elicitation": {}}
        self.headers = headers | {"Mcp-Session-Id": post(url, json.dumps(hello), **headers).headers["mcp-session-id"]}

    @contextmanager
    def call(self, url, name, script):
        """Gives the messages that come back."""
        body = request(2, "tools/call", name=name, arguments={"commands": script})
        with httpx2.stream(
            "POST", url, content=body, headers=_JSON | self.headers, timeout=60, trust_env=False
        ) as reply:
            yield (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:"))

    def allow(self, url, question):
        result = accept(question["params"]["requestedSchema"]).model_dump(exclude_none=True)
        body = json.dumps({"jsonrpc": "2.0", "id": question["id"], "result": result})
        return post(url, body, **self.headers).status_code


def round_trip(server, script, asked=None, **changes):
    """One request of protocol 2026-07-28, from a new client. It accepts the forms in `asked`."""

    async def conversation(client):
        forms = asked.input_requests if asked else {}
        return await client.session.call_tool(
            (await listed(client)).name,
            {"commands": script},
            input_responses={key: accept(form.params.requested_schema, **changes) for key, form in forms.items()},
            request_state=asked and asked.request_state,
            allow_input_required=True,
        )

    return talk(server, conversation, elicitation_callback=User())


def question_in(asked):
    [form] = asked.input_requests.values()
    return form.params.message
