"""Tools written in TypeScript, each call in a Deno process that is granted only what the host names."""

from scripted_tool.sources.deno.scaffolding import scaffold
from scripted_tool.support.extras import requires_extra

with requires_extra("deno"):
    from scripted_tool.sources.deno.loading import CodeTools, inline, load

__all__ = ["CodeTools", "inline", "load", "scaffold"]
