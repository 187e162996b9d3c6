"""The options that say which tools there are, and what scripts may do with them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from scripted_tool.cli.problems import Problem
from scripted_tool.cli.process import report_logs
from scripted_tool.cli.setup import Setup
from scripted_tool.limits import Limits

_SIZE = re.compile(r"([0-9]{1,12}) ?(?:([KMG])i?)?B?", re.IGNORECASE)

JSON_RESULT = click.option("--json", "as_json", is_flag=True, help="Print the whole result as one line of JSON.")
TRACE = click.option("--trace", is_flag=True, help="Show each tool call on stderr, as it starts and ends.")


class Size(click.ParamType):  # type: ignore[type-arg]  # It is not generic before click 8.4.
    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if (size := _SIZE.fullmatch(str(value))) is None:
            self.fail(f"{value!r} is not a size, such as 500000, 64K, 16M or 1G", param, ctx)
        return int(size[1]) << 10 * " KMG".index((size[2] or " ").upper())


def _limit(name: str, help: str, kind: Any = None, metavar: str = "N") -> click.Option:
    kind = kind or click.IntRange(min=0)
    return click.Option([f"--{name.replace('_', '-')}"], type=kind, metavar=metavar, help=help)


def _many(name: str, metavar: str, help: str) -> click.Option:
    return click.Option([name], multiple=True, metavar=metavar, help=help)


_OPTIONS = [
    _many("--tools", "MODULE:NAME", "A ScriptedTool, a builder, a function, a list of tools, or a factory()."),
    _many("--mcp-config", "FILE", "The servers in an MCP client's config file."),
    _many("--openapi", "FILE", "The operations of an OpenAPI document, in a file or at a URL."),
    click.Option(["--base-url"], metavar="URL", help="Where that API is served."),
    _many("--header", "NAME:VALUE", "Sent to that API. $VARIABLE is read from the environment."),
    _many("--query", "NAME=VALUE", "Likewise, in the query string."),
    _many("--api-read-only", "PATTERN", "Mark that API's operations read-only, as in 'POST */search'."),
    _many("--api-idempotent", "PATTERN", "Mark its writes as safe to send again."),
    _limit("rate_limit", "The most calls a second to that API.", click.FloatRange(min=0, min_open=True)),
    _many("--allow-slashes", "PARAMETER", "Let a path parameter hold a slash, sent as %2F."),
    _many("--multi-segment", "PARAMETER", "Likewise, sent as a slash."),
    _many("--allow-redirects", "ORIGIN", "Let that API redirect a read there. Credentials stay behind."),
    _many("--code-tools", "DIR", "A Deno tool's folder, or a folder of them."),
    _many("--code-config", "TOOL.KEY=TEXT", "A code tool's configuration. TOOL.KEY:=JSON gives other types."),
    _many("--code-read-only", "TOOL", "Mark a code tool read-only. It may then write no file."),
    _many("--allow-net", "TOOL=HOST", "Let a code tool reach a host."),
    _many("--allow-import", "TOOL=HOST", "Let a code tool import from a host."),
    _many("--allow-npm", "TOOL=URL", "Let a code tool import npm packages from the registry at URL."),
    _many("--env", "NAME=VALUE", "A variable for scripts, which can print it."),
    click.Option(["--read-only"], is_flag=True, help="Keep only the tools marked read-only."),
    _many("--allow", "PATTERN", "Keep only the tools that match, as in 'get_*' or 'SOURCE/*'."),
    _many("--deny", "PATTERN", "Drop the tools that match."),
    _many("--ask", "PATTERN", "Ask a person before each call to the tools that match."),
    click.Option(["--store"], metavar="FILE|URL", help="Keep runs in this SQLite file, or at a postgresql:// URL."),
    click.Option(["--workspace"], metavar="DIR", help="Keep the scripts' files in DIR/ID/home, and logs beside it."),
    click.Option(["--workspace-id"], metavar="ID", help="'default' unless given."),
    _many("--mount", "[NAME=]PATH", "Show a file or folder in /mnt, read-write."),
    _many("--asset", "[NAME=]PATH", "Show a file or folder in /assets, read-only."),
    _limit("quota", "What the workspace may hold.", Size(), "SIZE"),
    _limit("max_log_size", "Each run's log in the workspace.", Size(), "SIZE"),
    _limit("max_logs", "Logs to keep. Older ones are removed.", click.IntRange(min=1)),
    _limit("timeout", "The longest that a script runs.", click.FloatRange(min=0, min_open=True), "SECONDS"),
    _limit("max_tool_calls", "Tool calls in a script."),
    _limit("max_write_calls", "Calls to tools not marked read-only."),
    _limit("max_concurrency", "Tool calls in flight.", click.IntRange(min=1)),
    _limit("max_steps", "Commands and loop turns."),
    _limit("max_jobs", "Live jobs and pipeline stages."),
    _limit("max_depth", "Nesting and calls."),
    _limit("max_memory", "Variables, pipes and files, as in 64M.", Size(), "SIZE"),
    _limit("max_output", "What a script prints.", Size(), "SIZE"),
    _limit("max_attachments", "Files given to attach."),
    _limit("max_attached_size", "Those files together.", Size(), "SIZE"),
    _limit("max_script_size", "The script's text.", Size(), "SIZE"),
    click.Option(["--verbose"], is_flag=True, help="Show tracebacks."),
]


def with_setup(command: click.Command) -> click.Command:
    """Add the options to a command, whose function gets them as its first argument."""
    function: Callable[..., int] | None = command.callback
    assert function is not None

    @wraps(function)
    def callback(verbose: bool, **given: Any) -> int:
        report_logs(with_tracebacks=verbose)
        limits = {field.name: value for field in fields(Limits) if (value := given.pop(field.name, None)) is not None}
        rest = {field.name: given.pop(field.name) for field in fields(Setup) if field.name != "limits"}
        try:
            return function(Setup(limits=limits, **rest), **given)
        except Problem as problem:
            if verbose and problem.__cause__ is not None:
                import traceback

                traceback.print_exception(problem.__cause__)
            raise

    command.callback = callback
    command.params += _OPTIONS
    return command
