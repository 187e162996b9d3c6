"""Retries, rate limits and each user's credentials, against a server on loopback."""

import asyncio
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from scripted_tool.sources import openapi, remote
from tests.support.apis import build, document, execute


@pytest.mark.parametrize(
    "first", [None, (429, {}, b""), (503, {}, b""), (200, {"Content-Length": 9, "Connection": "close"}, b"x")]
)
@pytest.mark.parametrize(
    ("method", "options"), [("get", {}), ("post", {"read_only": "t"}), ("put", {"idempotent": "PUT *"})]
)
def test_what_is_sent_again(server, monkeypatch, first, method, options):
    monkeypatch.setattr(remote, "_FIRST_WAIT", 0.001)
    server.answer = lambda request: first if len(server.seen) == 1 else (200, {}, 7)
    result = execute(server, document(method=method), "t", **options)
    was_made = method == "put" and first is not None and first[0] == 200
    assert (result.stdout, len(server.seen)) == (("", 1) if was_made else ("7\n", 2))


def test_a_write_is_not_sent_again_unless_it_is_marked(server):
    server.answer = lambda request: (503, {}, b"") if len(server.seen) < 3 else (200, {}, 7)
    with openapi.load(document(), base_url=server.url) as api:
        assert (build(api).execute("t").calls[0].effect, len(server.seen)) == ("unknown", 1)
        assert build([tool.replace(idempotent=True) for tool in api]).execute("t").stdout == "7\n"


def test_a_pattern_that_matches_nothing_is_refused(server):
    with pytest.raises(ValueError, match="read_only 'serch' matches nothing; allow_slashes 'p' matches nothing"):
        openapi.load(document(), base_url=server.url, read_only=["serch"], allow_slashes="p")


@pytest.mark.slow
@pytest.mark.parametrize(("headers", "options"), [({}, {}), ({"Retry-After": "1"}, {}), ({}, {"rate_limit": 9})])
def test_60_parallel_reads_of_a_server_that_allows_10_a_second(server, headers, options):
    served, lock = deque(maxlen=10), threading.Lock()

    def answer(request):
        with lock:
            if len(served) == 10 and time.monotonic() - served[0] < 1:
                return 429, headers, b""
            served.append(time.monotonic())
        return 200, {}, int(request.target[1:])

    server.answer = answer
    script = "seq 60 | xargs -P 8 -I{} t --n {} | jq -s add"
    result = execute(server, document("/{n}", "get"), script, **options)
    assert (result.stdout, result.stderr, result.exit_code) == ("1830\n", "", 0)


def mirror(request):
    return 200, {"Set-Cookie": "sid=1"}, {"token": request.headers["Authorization"], "url": request.target}


async def token_of(user):
    await asyncio.sleep(0)
    return f"Bearer token-0f-{user}"


@pytest.mark.parametrize(
    "options",
    [
        {"headers": lambda user: {"Authorization": f"Bearer token-0f-{user}"}},
        {"headers": {"Authorization": token_of}},
        {"query": {"key": lambda user: f"token-0f-{user}"}},
        {"auth": lambda user: (user, f"token-0f-{user}")},
    ],
)
def test_each_user_has_their_own_credentials_and_sees_none(server, options):
    server.answer = mirror
    with openapi.load(document("/{who}", "get"), base_url=server.url, **options) as api, ThreadPoolExecutor(4) as pool:
        tool = build(api)
        results = list(pool.map(lambda user: tool.execute(f"t --who {user}", context=user), ["ann", "bob"] * 4))
    assert all("[redacted]" in each.stdout and "token-0f" not in each.stdout for each in results)
    sent = {(each.target, each.headers["Authorization"], each.headers["Cookie"]) for each in server.seen}
    assert len(sent) == len({(target[4:], token) for target, token, cookie in sent if cookie is None}) == 2


def test_a_users_auth_object_gets_a_connection_of_its_own(server):
    with openapi.load(document(), base_url=server.url, auth=lambda user: httpx.BasicAuth(user, "x")) as api:
        assert all(build(api).execute("t", context=user).success for user in ("ann", "bob"))
    assert server.seen[0].port != server.seen[1].port


@pytest.mark.parametrize("headers", [lambda user: {"X-Key": user.key}, {"X-Key": lambda user: None}])
def test_with_no_credentials_no_call_is_made(server, headers):
    [call] = execute(server, document(), "t", headers=headers).calls
    assert (call.effect, server.seen) == ("none", [])
    assert call.output.startswith("no credentials for this user")


def test_a_script_cannot_set_what_a_users_function_sets(server):
    spec = document(parameters=[{"name": "X-Tenant", "in": "header"}])
    for headers in (lambda user: {"x-tenant": "a"}, {"x-tenant": lambda user: "a"}):
        assert execute(server, spec, "t --X-Tenant b", headers=headers).exit_code == 2
    assert server.seen == []
