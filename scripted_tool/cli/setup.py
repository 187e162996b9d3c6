"""The options that every command with tools takes, as they were given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple


class Rules(NamedTuple):
    """What scripts may do with the tools."""

    read_only: bool
    allow: Sequence[str]
    deny: Sequence[str]
    ask: Sequence[str]


@dataclass(frozen=True)
class Setup:
    tools: Sequence[str]
    mcp_config: Sequence[str]
    openapi: Sequence[str]
    base_url: str | None
    header: Sequence[str]
    query: Sequence[str]
    api_read_only: Sequence[str]
    api_idempotent: Sequence[str]
    rate_limit: float | None
    allow_slashes: Sequence[str]
    multi_segment: Sequence[str]
    allow_redirects: Sequence[str]
    code_tools: Sequence[str]
    code_config: Sequence[str]
    code_read_only: Sequence[str]
    allow_net: Sequence[str]
    allow_import: Sequence[str]
    allow_npm: Sequence[str]
    env: Sequence[str]
    read_only: bool
    allow: Sequence[str]
    deny: Sequence[str]
    ask: Sequence[str]
    store: str | None
    workspace: str | None
    workspace_id: str | None
    mount: Sequence[str]
    asset: Sequence[str]
    quota: int | None
    max_log_size: int | None
    max_logs: int | None
    #: Only those that were given.
    limits: Mapping[str, float]

    @property
    def rules(self) -> Rules:
        return Rules(self.read_only, self.allow, self.deny, self.ask)

    @property
    def options_to_repeat(self) -> list[str]:
        """Those given that a stored run does not keep, since they name code to run or may hold secrets."""
        names = (field.name for field in fields(self) if field.name not in (*Rules._fields, "limits", "store"))
        return [f"--{name.replace('_', '-')}" for name in names if getattr(self, name)]

    @property
    def names_code_tools(self) -> bool:
        grants = self.allow_net, self.allow_import, self.allow_npm
        return any((self.code_tools, self.code_config, self.code_read_only, *grants))

    @property
    def names_files(self) -> bool:
        settings = self.workspace, self.workspace_id, self.quota, self.max_log_size, self.max_logs
        return bool(self.mount or self.asset) or any(each is not None for each in settings)
