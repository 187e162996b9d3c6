"""One request on the wire. Credentials go only to its own origin, wherever it is redirected."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase
from urllib.parse import quote, unquote_plus, urlsplit

import httpx

from scripted_tool.sources.openapi.credentials import Credentials

_MOST_REDIRECTS = 10
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
#: All that another origin is told.
_HARMLESS_HEADERS = ("accept", "content-type", "range")


def origin(url: str | httpx.URL) -> str:
    parts = urlsplit(str(url).lower())
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].removesuffix(_DEFAULT_PORTS.get(parts.scheme, ''))}"


def shown(url: str) -> str:
    """Without the parts that may hold a secret."""
    return origin(url) + urlsplit(url).path


class Redirects:
    """`others` are patterns for the further origins that may be reached. With None, no redirect is followed."""

    def __init__(self, others: str | Iterable[str] | None) -> None:
        self._follows = others is not None
        named = [others] if isinstance(others, str) else others or ()
        self._others = [each if each == "*" else origin(each if "://" in each else f"https://{each}") for each in named]

    async def send(self, client: httpx.AsyncClient, first: httpx.Request, credentials: Credentials) -> httpx.Response:
        """The last response, with its body unread. Its `history` has the request's own answer, if that is another."""
        method, url, headers, content = first.method, first.url, first.headers, first.content
        history: list[httpx.Response] = []
        while True:
            own = httpx.Headers(
                {name: value for name, value in headers.items() if name not in ("host", "content-length")}
            )
            request = _signed(client, method, url, own, content, credentials)
            response = await client.send(request, auth=credentials.auth, stream=True)
            response.history = history
            if self.refusal(response) is not None:
                return response
            await response.aclose()
            history = [*history, response]
            target = url.join(response.headers["location"])
            if origin(target) != origin(url):
                # They stay behind even if a later redirect leads back, since another origin then chose the path.
                credentials, userinfo = Credentials(), b""
                headers = httpx.Headers({name: headers[name] for name in _HARMLESS_HEADERS if name in headers})
            else:
                userinfo = url.userinfo
            url = target.copy_with(userinfo=userinfo)
            if response.status_code == 303 and method != "HEAD":
                method, content = "GET", b""
                headers = httpx.Headers({name: value for name, value in headers.items() if name != "content-type"})

    def refusal(self, response: httpx.Response) -> str | None:
        """Why a response is not followed, or None if it is."""
        if not response.has_redirect_location:
            return ""
        if not self._follows:
            return "a write is never redirected"
        if len(response.history) >= _MOST_REDIRECTS:
            return "too many redirects"
        if response.status_code == 302 and response.request.method not in ("GET", "HEAD"):
            return "it does not say whether to send the body again"
        target, home = origin(response.url.join(response.headers["location"])), (response.history or [response])[0]
        is_named = target.startswith(("http:", "https:")) and any(fnmatchcase(target, each) for each in self._others)
        return None if is_named or target == origin(home.url) else f"the host has not allowed redirects to {target}"


def _signed(
    client: httpx.AsyncClient, method: str, url: httpx.URL, headers: httpx.Headers, content: bytes, own: Credentials
) -> httpx.Request:
    cookies = "; ".join(filter(None, [httpx.Headers(own.headers).get("cookie"), headers.get("cookie")]))
    headers.update(own.headers)
    headers.update({"Cookie": cookies} if cookies else {})
    if own.query:
        kept = [each for each in url.query.decode().split("&") if unquote_plus(each.partition("=")[0]) not in own.query]
        added = [f"{quote(name, safe='')}={quote(value, safe='')}" for name, value in own.query.items()]
        url = url.copy_with(query="&".join(filter(None, kept + added)).encode())
    return client.build_request(method, url, headers=headers, content=content or None)


async def read_within(response: httpx.Response, limit: int) -> bytes | None:
    """The body, or None as soon as it passes the limit."""
    content = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > limit:
                return None
    finally:
        await response.aclose()
    return bytes(content)
