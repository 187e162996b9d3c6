"""What the host adds to requests: the same for all, or worked out for each call from the run's context."""

from __future__ import annotations

import inspect
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias, TypeVar

import httpx

from scripted_tool.definition import ToolError
from scripted_tool.run.hostcall import is_async
from scripted_tool.sources.outgoing import checked_headers
from scripted_tool.sources.redaction import Secret, secret
from scripted_tool.support.log import log
from shell import TOOL_THREADS, Errand

T = TypeVar("T")
#: A value, or a function of the run's `context` that gives one.
PerUser: TypeAlias = T | Callable[[Any], T | Awaitable[T]]
Pairs: TypeAlias = PerUser[Mapping[str, PerUser[str]] | None]
Auth: TypeAlias = httpx.Auth | tuple[str, str] | None

_SECRET_NAME = re.compile("auth|cookie|credential|key|pass|secret|session|sig|token", re.IGNORECASE)
# Blanking a shorter text wherever it appears would spoil ordinary results.
_SHORTEST_SECRET = 6


@dataclass(frozen=True, repr=False)
class Credentials:
    """Those of one call."""

    headers: Mapping[str, str] = field(default_factory=dict)
    query: Mapping[str, str] = field(default_factory=dict)
    auth: Auth = None

    def __bool__(self) -> bool:
        return bool(self.headers or self.query or self.auth)

    def secrets(self, key_names: Collection[str]) -> Iterator[Secret]:
        password = [("password", self.auth[1] or self.auth[0])] if isinstance(self.auth, tuple) else []
        return secrets_among([*self.headers.items(), *self.query.items(), *password], key_names)


class Keyring:
    def __init__(self, headers: Pairs, query: Pairs, auth: PerUser[Auth]) -> None:
        self._headers, self._query = (each if callable(each) else dict(each or {}) for each in (headers, query))
        self._auth = auth
        #: The part that is no function. It also goes with the request for the document.
        self.fixed = Credentials(checked_headers(_fixed(headers)), _fixed(query), None if callable(auth) else auth)
        values = (value for each in (headers, query) if isinstance(each, Mapping) for value in each.values())
        self.is_per_user = any(map(callable, (headers, query, auth, *values)))

    def __bool__(self) -> bool:
        return self.is_per_user or bool(self.fixed)

    def supplied(self) -> set[tuple[str, str]]:
        """The location and lower-case name of each, as far as they are known before a call."""
        places = {"header": self._headers, "query": self._query}
        named = {(place, name.lower()) for place, each in places.items() if isinstance(each, dict) for name in each}
        return named | names_in(self.fixed)

    async def of(self, context: Any) -> Credentials:
        try:
            headers, query = [await _pairs(each, context) for each in (self._headers, self._query)]
            if not isinstance(auth := await _value(self._auth, context), httpx.Auth | tuple | None):
                raise TypeError("auth must give (user, password), an httpx.Auth or None")
            return Credentials(checked_headers(headers), query, auth)
        except ToolError:
            raise
        except Exception as error:
            log.error("cannot get a user's credentials", exc_info=error)
            raise ToolError(f"no credentials for this user ({type(error).__name__}); the call was not made") from error


def _fixed(pairs: Pairs) -> dict[str, str]:
    given = pairs.items() if isinstance(pairs, Mapping) else ()
    return {name: _text(name, value) for name, value in given if not callable(value)}


def _text(name: str, value: object) -> str:
    if not isinstance(value, str | int):
        raise TypeError(f"the value for {name!r} must be a string, not {type(value).__name__}")
    return str(value)


async def _value(source: Any, context: Any) -> Any:
    if not callable(source):
        return source
    # A plain function may block, as on a database.
    if is_async(source):
        value = source(context)
    else:
        value = await Errand(partial(source, context), TOOL_THREADS, id(source)).start().awaited()
    return await value if inspect.isawaitable(value) else value


async def _pairs(source: Any, context: Any) -> dict[str, str]:
    pairs = await _value(source, context) or {}
    return {name: _text(name, await _value(value, context)) for name, value in pairs.items()}


def _cookies(header: str) -> list[tuple[str, str]]:
    return [cookie.strip().partition("=")[::2] for cookie in header.split(";")]


def names_in(credentials: Credentials) -> set[tuple[str, str]]:
    """The location and lower-case name of each."""
    cookies = dict(_cookies(httpx.Headers(credentials.headers).get("cookie", "")))
    places = {"header": credentials.headers, "query": credentials.query, "cookie": cookies}
    return {(place, name.lower()) for place, names in places.items() for name in names if name}


def secrets_among(pairs: Iterable[tuple[str, str]], key_names: Collection[str]) -> Iterator[Secret]:
    """`key_names` are the lower-case names that the document gives to API keys."""
    for name, value in pairs:
        if name.lower() == "cookie":
            found = _cookies(value)
        elif name.lower() in key_names or _SECRET_NAME.search(name):
            found = [(name, value), (name, value.rpartition(" ")[2])]
        else:
            continue
        for key, text in found:
            if len(text) >= _SHORTEST_SECRET:
                yield secret(text, "api_key" if key.lower() in key_names else key.lower())
