"""Each command. Its function returns the exit status."""

from __future__ import annotations

from typing import Any

import click

from scripted_tool.cli.assembly import assemble, gather, restricted, workspace_of
from scripted_tool.cli.login import login, logout
from scripted_tool.cli.options import JSON_RESULT, TRACE, with_setup
from scripted_tool.cli.piped_input import piped_input
from scripted_tool.cli.problems import Problem, explained
from scripted_tool.cli.process import PROGRAM, claim_stdout, stderr
from scripted_tool.cli.running import Display, Runner
from scripted_tool.cli.runs import runs
from scripted_tool.cli.scripts import check_choice, read_script
from scripted_tool.cli.setup import Setup
from scripted_tool.support.version import VERSION

_TEXT = click.option("-c", "text", metavar="SCRIPT", help="The script itself, in place of a file.")
_FILE = click.argument("file", required=False)


@click.group(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    help="Call many tools with one bash script, in a sandboxed shell.",
)
@click.version_option(VERSION)
def cli() -> None:
    pass


cli.add_command(runs)
cli.add_command(login)
cli.add_command(logout)


@with_setup
@cli.command(help="Run a script from -c, FILE or stdin, and exit with its status.")
@_FILE
@_TEXT
@JSON_RESULT
@TRACE
@click.option("--preview", is_flag=True, help="Make the reads, and list the writes in place of making them.")
@click.option(
    "--run-id", metavar="ID", help="Names the run in --store, so that repeating the command repeats no write."
)
@click.option("--owner", metavar="ID", help="Whose run it is. Each owner has run ids of their own.")
def run(
    setup: Setup,
    file: str | None,
    text: str | None,
    as_json: bool,
    trace: bool,
    preview: bool,
    run_id: str | None,
    owner: str | None,
) -> int:
    check_choice(text, file)
    display = Display(claim_stdout(), as_json, trace)
    workspace = workspace_of(setup)
    tool = gather(setup)
    if (run_id, owner) != (None, None) and (preview or not tool.store.is_lasting):
        raise Problem("--run-id and --owner go with --store, and not with --preview")
    with explained():
        workspace_id = None if workspace is None else workspace.id
        stored = tool.store.get(run_id, name=tool.name, owner=owner, workspace=workspace_id) if run_id else None
    tool = restricted(tool, setup, stored)
    script = read_script(file, tool.limits.max_script_size) if text is None else text
    stdin = None if text is None and file in (None, "-") else piped_input(tool.store)
    runner = Runner(tool, setup, display, workspace, owner)
    return runner.preview(script, stdin) if preview else runner.execute(script, run_id, stored, stdin)


@with_setup
@cli.command(help="Try scripts at a prompt, with history and completion.")
@TRACE
@click.option("--history", metavar="FILE", help="Keep the entries there, for the next time.")
def shell(setup: Setup, trace: bool, history: str | None) -> int:
    from scripted_tool.cli.interactive import converse

    return converse(setup, history, trace)


@with_setup
@cli.command(help="Report a script's mistakes, and run nothing.")
@_FILE
@_TEXT
@JSON_RESULT
def check(setup: Setup, file: str | None, text: str | None, as_json: bool) -> int:
    check_choice(text, file)
    stdout = claim_stdout()
    tool = assemble(setup)
    result = tool.check(read_script(file, tool.limits.max_script_size) if text is None else text)
    if as_json:
        stdout.write_json(result.to_dict())
    else:
        stderr.write(result.stderr)
    return result.exit_code


@with_setup
@cli.command(help="Print what a model is told.")
@click.option("--description", is_flag=True, help="Print the tool's description, not the system prompt.")
@click.option("--max-chars", type=click.IntRange(min=200), metavar="N", help="List tools more briefly to fit this.")
def prompt(setup: Setup, description: bool, max_chars: int | None) -> int:
    stdout = claim_stdout()
    workspace = workspace_of(setup)
    tool = assemble(setup)
    describe = tool.description if description else tool.system_prompt
    stdout.write(describe(max_chars, workspace=workspace) + "\n")
    return 0


@with_setup
@cli.command(help="List the tools that scripts can call.")
@click.option("--json", "as_json", is_flag=True, help="Print each definition in full, as a JSON array.")
def tools(setup: Setup, as_json: bool) -> int:
    from scripted_tool.prompt.notation import one_liner

    stdout = claim_stdout()
    listed = assemble(setup).tools
    if as_json:
        stdout.write_json([{**vars(tool.definition), "source": tool.source} for tool in listed])
    else:
        stdout.write("".join(f"{one_liner(tool.definition)}\n" for tool in listed))
    return 0


@with_setup
@cli.command(help="Offer all the tools to an MCP client as one.")
@click.option("--name", metavar="NAME", help="What the one tool is called.")
@click.option("--max-chars", type=click.IntRange(min=200), metavar="N", help="Of its description: 2048 unless given.")
@click.option("--text-limit", type=click.IntRange(min=200), metavar="N", help="Of each result: 16000 unless given.")
@click.option("--http", is_flag=True, help="Serve streamable HTTP at /mcp, not stdio.")
@click.option("--host", metavar="ADDRESS", help="127.0.0.1 unless given. Beyond it, use SCRIPTED_TOOL_TOKEN or OAuth.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="8000 unless given; 0 takes a free one.")
@click.option("--share-workspace", is_flag=True, help="Let every HTTP client use the one --workspace or --mount.")
@click.option("--share-servers", is_flag=True, help="Let every HTTP client use one session with each MCP server.")
@click.option("--max-sessions", type=click.IntRange(min=1), metavar="N", help="With each server: 32 unless given.")
@click.option(
    "--idle-timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="When such a session is closed: 600 unless given.",
)
@click.option("--oauth-issuer", metavar="URL", help="Take the access tokens (JWTs) of this authorization server.")
@click.option("--oauth-resource", metavar="URL", help="Where clients reach the gateway. Tokens must be issued for it.")
@click.option("--oauth-audience", metavar="TEXT", help="What tokens have in aud, if not that URL.")
@click.option("--oauth-scope", multiple=True, metavar="SCOPE", help="One that every token must have.")
def serve(setup: Setup, http: bool, **options: Any) -> int:
    given = {name: value for name, value in options.items() if value not in (None, ()) and value is not False}
    if not http and (stray := given.keys() - {"name", "max_chars", "text_limit"}):
        raise Problem(f"--{min(stray).replace('_', '-')} and the other options for HTTP go with --http")
    with explained():
        from scripted_tool.cli import serving

    (serving.over_http if http else serving.over_stdio)(setup, **given)
    return 0


@cli.command(help="Make a folder NAME that holds a working Deno tool.")
@click.argument("name")
def new(name: str) -> int:
    import shlex

    with explained():
        from scripted_tool.sources.deno import scaffold

        folder = scaffold(name)
    trial = shlex.join([PROGRAM, "run", "--code-tools", name, "-c", f"{folder.name} --name Ada"])
    claim_stdout().write(f"Made {folder}/tool.ts and metadata.json. Try it:\n  {trial}\n")
    return 0
