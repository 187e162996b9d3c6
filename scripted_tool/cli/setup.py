"""The options that every command with tools takes, as they were given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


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
    workspace: str | None
    workspace_id: str | None
    mount: Sequence[str]
    asset: Sequence[str]
    quota: int | None
    #: Only those that were given.
    limits: Mapping[str, float]

    @property
    def names_code_tools(self) -> bool:
        grants = self.allow_net, self.allow_import, self.allow_npm
        return any((self.code_tools, self.code_config, self.code_read_only, *grants))

    @property
    def names_files(self) -> bool:
        return bool(self.mount or self.asset) or (self.workspace, self.workspace_id, self.quota) != (None, None, None)
