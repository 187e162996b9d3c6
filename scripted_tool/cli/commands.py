"""Each command. Its function returns the exit status."""

from __future__ import annotations

import json
import os
from typing import Any

import click

from scripted_tool.cli.assembly import assemble, workspace_of
from scripted_tool.cli.options import with_setup
from scripted_tool.cli.problems import Problem, explained
from scripted_tool.cli.process import PROGRAM, Output, claim_stdout, stderr
from scripted_tool.cli.scripts import check_choice, piped_input, read_script
from scripted_tool.cli.setup import Setup
from scripted_tool.result import Event
from scripted_tool.support.text import clipped, shown
from scripted_tool.support.version import VERSION

_TEXT = click.option("-c", "text", metavar="SCRIPT", help="The script itself, in place of a file.")
_FILE = click.argument("file", required=False)
_JSON_RESULT = click.option("--json", "as_json", is_flag=True, help="Print the whole result as one line of JSON.")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(VERSION)
def cli() -> None:
    """Call many tools with one bash script, in a sandboxed shell."""


@with_setup
@cli.command()
@_FILE
@_TEXT
@_JSON_RESULT
@click.option("--trace", is_flag=True, help="Show each tool call on stderr, as it starts and ends.")
def run(setup: Setup, file: str | None, text: str | None, as_json: bool, trace: bool) -> int:
    """Run a script from -c, FILE or stdin, and exit with its status."""
    check_choice(text, file)
    stdout = claim_stdout()
    workspace = workspace_of(setup)
    tool = assemble(setup)
    script = read_script(file, tool.limits.max_script_size) if text is None else text

    def show(event: Event) -> None:
        if event.call is None:
            if not as_json:
                (stdout if event.stream == "stdout" else stderr).write(event.data)
        elif trace:
            stderr.write(_traced(event))

    with explained():
        result = tool.execute(script, workspace=workspace, on_event=show, stdin=None if os.isatty(0) else piped_input())
    if as_json:
        _write_json(stdout, result.to_dict())
    return result.exit_code


@with_setup
@cli.command()
@_FILE
@_TEXT
@_JSON_RESULT
def check(setup: Setup, file: str | None, text: str | None, as_json: bool) -> int:
    """Report a script's mistakes, and run nothing."""
    check_choice(text, file)
    stdout = claim_stdout()
    tool = assemble(setup)
    result = tool.check(read_script(file, tool.limits.max_script_size) if text is None else text)
    if as_json:
        _write_json(stdout, result.to_dict())
    else:
        stderr.write(result.stderr)
    return result.exit_code


@with_setup
@cli.command()
@click.option("--description", is_flag=True, help="Print the tool's description, not the system prompt.")
@click.option("--max-chars", type=click.IntRange(min=200), metavar="N", help="List tools more briefly to fit this.")
def prompt(setup: Setup, description: bool, max_chars: int | None) -> int:
    """Print what a model is told."""
    stdout = claim_stdout()
    workspace = workspace_of(setup)
    tool = assemble(setup)
    describe = tool.description if description else tool.system_prompt
    stdout.write(describe(max_chars, workspace=workspace) + "\n")
    return 0


@with_setup
@cli.command()
@click.option("--json", "as_json", is_flag=True, help="Print each definition in full, as a JSON array.")
def tools(setup: Setup, as_json: bool) -> int:
    """List the tools that scripts can call."""
    from scripted_tool.prompt.notation import one_liner

    stdout = claim_stdout()
    listed = assemble(setup).tools
    if as_json:
        _write_json(stdout, [{**vars(tool.definition), "source": tool.source} for tool in listed])
    else:
        stdout.write("".join(f"{one_liner(tool.definition)}\n" for tool in listed))
    return 0


@with_setup
@cli.command()
@click.option("--http", is_flag=True, help="Serve streamable HTTP at /mcp, not stdio.")
@click.option("--host", metavar="ADDRESS", help="127.0.0.1 unless given. Beyond loopback, set SCRIPTED_TOOL_TOKEN.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="8000 unless given; 0 takes a free one.")
@click.option("--share-workspace", is_flag=True, help="Let every HTTP client use the one --workspace or --mount.")
@click.option("--name", metavar="NAME", help="What the one tool is called.")
@click.option("--max-chars", type=click.IntRange(min=200), metavar="N", help="Of its description: 2048 unless given.")
def serve(setup: Setup, http: bool, host: str | None, port: int | None, share_workspace: bool, **offer: Any) -> int:
    """Offer all the tools to an MCP client as one."""
    if not http and (host is not None or port is not None or share_workspace):
        raise Problem("--host, --port and --share-workspace go with --http")
    with explained():
        from scripted_tool.cli import serving

    offer = {option: value for option, value in offer.items() if value is not None}
    if http:
        serving.over_http(setup, offer, "127.0.0.1" if host is None else host, port, share_workspace)
    else:
        serving.over_stdio(setup, offer)
    return 0


@cli.command()
@click.argument("name")
def new(name: str) -> int:
    """Make a folder NAME that holds a working Deno tool."""
    import shlex

    with explained():
        from scripted_tool.sources.deno import scaffold

        folder = scaffold(name)
    trial = shlex.join([PROGRAM, "run", "--code-tools", name, "-c", f"{folder.name} --name Ada"])
    claim_stdout().write(f"Made {folder}/tool.ts and metadata.json. Try it:\n  {trial}\n")
    return 0


def _write_json(output: Output, value: Any) -> None:
    output.write(json.dumps(value, ensure_ascii=False) + "\n")


def _traced(event: Event) -> str:
    call = event.call
    assert call is not None
    if event.kind == "call_started":
        return f"-> line {call.line}: {call.name} {shown(call.params, 200)}\n"
    first_line = clipped(call.output[:200].partition("\n")[0], 100)
    return f"<- line {call.line}: {call.name} {call.status} in {call.duration * 1000:.1f} ms: {first_line}\n"
