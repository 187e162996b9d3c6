"""One server's entry in a config file, in each client's spelling."""

from __future__ import annotations

import os
import re
from typing import Any
from urllib.parse import urlsplit

from dotenv import dotenv_values

from scripted_tool.sources.documents import DocumentError, expect, member, refuse_unknown_keys
from scripted_tool.sources.mcp.config_variables import Unset, Variables
from scripted_tool.sources.mcp.connect import local, remote
from scripted_tool.sources.mcp.connection import Endpoint
from scripted_tool.sources.mcp.narrowing import names_in
from scripted_tool.sources.mcp.oauth import StoredLogin
from scripted_tool.sources.mcp.server import Options
from scripted_tool.support.log import log

_URLS = ("url", "serverUrl", "httpUrl")
_KINDS = ("type", "transport", "transportType")
_ONLY_TOOLS = ("includeTools", "enabledTools", "enabled_tools", "allowedTools", "allowed_tools")
_NOT_TOOLS = ("excludeTools", "disabledTools", "disabled_tools", "blockedTools")
_HEADERS = ("headers", "http_headers", "requestInit", "env_http_headers", "bearer_token_env_var", "bearer_token")
_KNOWN = (
    *("command", "args", "env", "environment", "envFile", "env_vars", "cwd", "oauth", "auth", "scopes", "tools"),
    *("disabled", "enabled", "startup_timeout_sec", *_URLS, *_KINDS, *_ONLY_TOOLS, *_NOT_TOOLS, *_HEADERS),
    # What clients keep for their own interfaces.
    *("alwaysAllow", "autoApprove", "description", "gallery", "name", "timeout", "trust", "version", "dev", "source"),
    *("settings", "required", "tool_timeout_sec", "startup_timeout_ms", "supports_parallel_tool_calls", "watchPaths"),
    *("default_tools_approval_mode", "autoApprovedTools"),
)
_MAY_NARROW = re.compile("tool|allow|deny|denied|block|clude|able|only|filter|permi|active|sandbox|hid", re.IGNORECASE)


class Entry:
    def __init__(self, name: str, given: object, variables: Variables) -> None:
        self._name = name
        self._entry = entry = dict(expect(given, dict, "its entry"))
        self._variables = variables
        self._env: dict[str, str] = {}
        self.is_enabled = not member(entry, "disabled", False) and member(entry, "enabled", True)
        if isinstance(entry.get("transport"), dict):
            entry |= entry.pop("transport")
        match entry.get("command"):
            case {**zeds}:
                entry |= {"command": zeds.pop("path", None), **zeds}
            case [program, *args]:
                entry |= {"command": program, "args": [*args, *member(entry, "args", list[object]())]}

    def tool_lists(self) -> tuple[list[list[str]], list[str]]:
        """The lists that a tool must be in, and the tools that are off."""
        entry = self._entry
        only = [names_in(entry[key], key) for key in _ONLY_TOOLS if entry.get(key) is not None]
        never = [name for key in _NOT_TOOLS for name in names_in(entry.get(key) or [], key)]
        if isinstance(tools := entry.get("tools"), dict):
            for name, setting in tools.items():
                settings = (
                    {"enabled": setting} if isinstance(setting, bool) else expect(setting, dict, f"`tools.{name}`")
                )
                if odd := next(filter(_MAY_NARROW.search, settings.keys() - {"enabled", "disabled"}), None):
                    raise DocumentError(f"unsupported key {odd!r} in `tools.{name}`; use `enabled`")
                never += [name] if member(settings, "disabled", False) or not member(settings, "enabled", True) else []
        elif tools is not None:
            only.append(names_in([tools] if isinstance(tools, str) else tools, "tools"))
        return only, never

    def options(self) -> Options:
        seconds = self._entry.get("startup_timeout_sec")
        return {} if seconds is None else {"connect_timeout": float(self._text(seconds, "startup_timeout_sec"))}

    def endpoint(self) -> Endpoint:
        entry = self._entry
        self._check_keys()
        targets = [key for key in ("command", *_URLS) if entry.get(key)]
        if not targets and (entry.get("source") == "extension" or "settings" in entry):
            raise Unset("it is an editor's extension, which only that editor can start")
        if len(targets) != 1:
            raise DocumentError("needs either `command` or `url`")
        [target] = targets
        given = next(filter(None, (member(entry, key, "") for key in _KINDS)), "")
        kind = re.sub("[-_ ]", "", given.lower())
        if kind not in (
            ("", "stdio", "local") if target == "command" else ("", "http", "streamablehttp", "remote", "sse")
        ):
            problem = Unset if kind in ("ws", "websocket", "sdk") else DocumentError
            raise problem(f"type {given!r} is not supported with `{target}`; use stdio, http or sse")
        for key in _HEADERS if target == "command" else ("args", "cwd"):
            if entry.get(key):
                raise DocumentError(f"`{key}` has no effect with `{target}`")
        self._read_env()
        address = self._text(entry[target], target, is_argument=True).strip()
        if target != "command":
            headers = self._headers()
            return remote(address, headers, self._login(address, headers), {}, is_sse=kind == "sse")
        args = [self._text(arg, "args", is_argument=True) for arg in member(entry, "args", list[object]())]
        cwd = os.path.expanduser(self._text(member(entry, "cwd", ""), "cwd"))
        return local(os.path.expanduser(address), args, self._env, cwd)

    def _check_keys(self) -> None:
        """Clients add keys all the time. One that is a slip, or that may take something away, must not be ignored."""
        for key in self._entry:
            try:
                refuse_unknown_keys({key: None}, _KNOWN)
            except DocumentError as error:
                if str(error).endswith("?") or _MAY_NARROW.search(key):
                    raise
                log.warning("MCP server %r: ignored the key %r", self._name, key)

    def _read_env(self) -> None:
        entry = self._entry
        if name := member(entry, "envFile", ""):
            path = self._variables.folder / os.path.expanduser(self._text(name, "envFile"))
            if not path.is_file():
                raise Unset(f"its envFile {path} is missing")
            self._env |= {key: value or "" for key, value in dotenv_values(path, encoding="utf-8-sig").items()}
        passed_on = names_in(entry.get("env_vars") or [], "env_vars")
        self._env |= {name: os.environ[name] for name in passed_on if name in os.environ}
        self._env |= self._texts(entry, "env") | self._texts(entry, "environment")

    def _headers(self) -> dict[str, str]:
        entry = self._entry
        headers = self._texts(entry, "headers") | self._texts(entry, "http_headers")
        headers |= self._texts(member(entry, "requestInit", dict[str, Any]()), "headers")
        for header, name in self._texts(entry, "env_http_headers").items():
            headers |= {header: os.environ[name]} if name in os.environ else {}
        name = member(entry, "bearer_token_env_var", "")
        if token := self._text(f"${{{name}}}" if name else member(entry, "bearer_token", ""), "bearer_token"):
            headers["Authorization"] = f"Bearer {token.strip()}"
        return headers

    def _login(self, url: str, headers: dict[str, str]) -> StoredLogin | None:
        given = self._entry.get("oauth", self._entry.get("auth"))
        settings = {
            re.sub("_", "", key).lower(): value for key, value in (given if isinstance(given, dict) else {}).items()
        }
        has_credentials = "authorization" in map(str.lower, headers) or urlsplit(url).username
        if given is False or settings.get("enabled") is False or has_credentials:
            return None
        client_id, secret, redirect, port = (
            self._text(settings.get(key) or "", f"oauth.{key}")
            for key in ("clientid", "clientsecret", "redirecturi", "callbackport")
        )
        scopes = settings.get("scopes") or settings.get("scope") or self._entry.get("scopes") or []
        return StoredLogin(
            url,
            client_id=client_id or None,
            client_secret=secret or None,
            scopes=(scopes.split() if isinstance(scopes, str) else names_in(scopes, "oauth.scopes")) or None,
            redirect_uri=redirect or (f"http://localhost:{port}/callback" if port else None),
        )

    def _texts(self, holder: dict[str, Any], key: str) -> dict[str, str]:
        given = member(holder, key, dict[str, object]())
        return {name: self._text(value, f"{key}.{name}") for name, value in given.items() if value is not None}

    def _text(self, value: object, key: str, *, is_argument: bool = False) -> str:
        return self._variables.text(value, f"`{key}`", self._env, is_argument=is_argument)
