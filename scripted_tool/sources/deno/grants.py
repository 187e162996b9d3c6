"""What the host lets one tool do, as Deno's flags."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

DEFAULT_MEMORY = 512 * 1024**2
_LEAST_MEMORY = 64 * 1024**2
#: No comma, which would begin another grant, and nothing empty, which would grant all.
_HOST = re.compile(r"(?:(?:\*\.)?[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+)*|\[[0-9A-Fa-f:.]+\])(?::[0-9]{1,5})?")
_REGISTRY = re.compile(rf"https?://{_HOST.pattern}(?:/[\w./~%-]*)?", re.ASCII)
_ALWAYS = ("--no-prompt", "--no-config", "--no-lock", "--node-modules-dir=none")
#: Every other variable reads as unset. Many packages look for one, and would fail if that were denied.
_ENVIRONMENT = ("--allow-env=SHINKAI_*", "--ignore-env")
#: Packages ask for these as they load. The mask and the home are the process's own.
_FOR_PACKAGES = "--allow-sys=umask,homedir,cpus"


@dataclass(frozen=True)
class Grants:
    net: Sequence[str]
    imports: Sequence[str]
    #: The URL of the one registry that `npm:` packages may come from.
    npm: str | None
    max_memory: int
    node_location: str | None

    def __post_init__(self) -> None:
        for field in ("net", "imports"):
            object.__setattr__(self, field, _checked_hosts(getattr(self, field)))
        if self.npm is not None and not (isinstance(self.npm, str) and _REGISTRY.fullmatch(self.npm)):
            raise ValueError("npm is granted by a registry's URL, such as 'https://npm.example.com', with no password")
        if type(self.max_memory) is not int or self.max_memory < _LEAST_MEMORY:
            raise ValueError(f"max_memory is in bytes, and Deno needs {_LEAST_MEMORY:,}; not {self.max_memory!r}")

    def flags(self, readable: Sequence[str], writable: Sequence[str]) -> list[str]:
        lists = {"read": readable, "write": writable, "net": self.net, "import": self.imports}
        if any("," in item for items in lists.values() for item in items):
            raise ValueError("a comma in a path would begin another grant")
        return [
            *_ALWAYS,
            *_ENVIRONMENT,
            _FOR_PACKAGES if self.npm else "--no-npm",
            *(() if self.imports else ("--no-remote",)),
            *(f"--allow-{kind}={','.join(items)}" for kind, items in lists.items() if items),
            f"--v8-flags=--max-old-space-size={self.max_memory // 1024**2}",
        ]

    def variables(self) -> dict[str, str]:
        given = {"NPM_CONFIG_REGISTRY": self.npm, "SHINKAI_NODE_LOCATION": self.node_location}
        if self.npm or self.net or self.imports:
            # Deno alone knows only public authorities, and a company's own hosts are often signed by its own.
            given["DENO_TLS_CA_STORE"] = "mozilla,system"
        return {name: value for name, value in given.items() if value is not None}


def _checked_hosts(hosts: Sequence[str] | None) -> tuple[str, ...]:
    if isinstance(hosts, str | bool):
        raise TypeError(f"hosts are granted by name, in a list such as ['api.example.com']; not {hosts!r}")
    for host in (hosts := tuple(hosts or ())):
        if not isinstance(host, str) or not _HOST.fullmatch(host):
            raise ValueError(f"{host!r} is not a host: write a name or an address, with a port or without")
    return hosts
