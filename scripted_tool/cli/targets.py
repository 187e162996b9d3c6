"""The options that decide where a run's calls and files go. An approval for one place must not reach another."""

import os
import re

from scripted_tool.cli.setup import Setup
from scripted_tool.cli.values import filled_in

_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/]*@")


def targets(setup: Setup) -> dict[str, str]:
    """A digest for each option, since a URL may hold a secret. Credentials are left out: they may be renewed."""
    from hashlib import sha256

    places = {
        "--tools": map(_reference, setup.tools),
        "--mcp-config": map(_place, setup.mcp_config),
        "--openapi": map(_place, setup.openapi),
        "--base-url": [_place(filled_in("--base-url", setup.base_url))] if setup.base_url else [],
        "--code-tools": map(_place, setup.code_tools),
        "--workspace": [_place(setup.workspace)] if setup.workspace else [],
        "--mount": map(_mount, setup.mount),
        "--asset": map(_mount, setup.asset),
    }
    return {option: sha256(ascii(sorted(each)).encode()).hexdigest() for option, each in places.items()}


def _place(text: str) -> str:
    if "://" in text:
        return _USER_AND_PASSWORD.sub("", text).rstrip("/")
    return os.path.normcase(os.path.abspath(os.path.expanduser(text)))


def _reference(text: str) -> str:
    file, _, name = text.rpartition(":")
    return f"{_place(file)}:{name}" if file.endswith(".py") else text


def _mount(text: str) -> str:
    name, separated, path = text.partition("=")
    return f"{name}={_place(path)}" if separated and not os.path.lexists(text) else _place(text)
