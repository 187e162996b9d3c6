"""Tools written in TypeScript, each call in a Deno process that is granted only what the host names."""

from scripted_tool.extras import requires_extra
from scripted_tool.sources.deno.scaffolding import scaffold

with requires_extra("deno"):
    from scripted_tool.sources.deno.loading import CodeTools, inline, load

__all__ = ["CodeTools", "inline", "load", "scaffold"]
