"""`runs`: lists, answers and deletes the runs in a store."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, TypeVar, get_args

import click

from scripted_tool.cli.assembly import gather, open_store, restricted, workspace_of
from scripted_tool.cli.options import JSON_RESULT, TRACE, with_setup
from scripted_tool.cli.piped_input import InputMissing, MissingInput, PipedInput
from scripted_tool.cli.problems import Problem, explained
from scripted_tool.cli.process import Output, claim_stdout
from scripted_tool.cli.running import Display, Runner
from scripted_tool.cli.setup import Setup
from scripted_tool.cli.table import columns, show_calls
from scripted_tool.definition import Answer, Done
from scripted_tool.durable.backend import RunState
from scripted_tool.durable.store import RunStore, StoredRun, StoreError
from scripted_tool.support.json_data import compact_json
from scripted_tool.support.text import clipped
from scripted_tool.support.visible import visible

F = TypeVar("F", bound=Callable[..., Any])

_RUN = click.argument("run_id")
_STORE = click.option("--store", "location", required=True, metavar="FILE|URL", help="Where the runs are kept.")
_OWNER = click.option("--owner", metavar="ID", help="Only this owner's.")
_JSON = click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")


@click.group(help="List, answer and delete the runs in a store.")
def runs() -> None:
    pass


@runs.command("list", help="List the runs, oldest first.")
@_STORE
@_OWNER
@click.option("--state", type=click.Choice(get_args(RunState)), help="Only runs in this state.")
@_JSON
def list_runs(location: str, owner: str | None, state: RunState | None, as_json: bool) -> int:
    with explained():
        found = open_store(location, must_exist=True).runs(state, owner=... if owner is None else owner)
        if as_json:
            Output(1).write_json([_summary(run) for run in found])
        elif found:
            rows = [("run", "state", "waiting", "tool", "owner", "updated", "script"), *map(_row, found)]
            Output(1).write("".join(f"{line.rstrip()}\n" for line in columns(rows)))
    return 0


@runs.command(help="Show a run: its script, the writes that it has made, and what it waits for.")
@_RUN
@_STORE
@_OWNER
@_JSON
def show(run_id: str, location: str, owner: str | None, as_json: bool) -> int:
    run, stdout = _find(open_store(location, must_exist=True), run_id, owner), Output(1)
    with explained():
        result = run.result
    if as_json:
        stdout.write_json(_summary(run) | {"script": run.script, "result": result and result.to_dict()})
        return 0
    facts = {"run": run.run_id, "state": _state(run), "tool": run.name, "owner": run.owner, "workspace": run.workspace}
    facts |= {"created": _time(run.created), "expires": _time(run.expires)}
    parts = {"script": run.script.splitlines()}
    if result is not None:
        writes = (call for call in result.calls if not call.read_only)
        parts["writes"] = columns([(call.status, f"{call.name} {compact_json(call.params)}") for call in writes])
        parts |= {"stdout": result.stdout.splitlines(), "stderr": result.stderr.splitlines()}
    lines = [line.rstrip() for line in columns([(name, value) for name, value in facts.items() if value is not None])]
    for title, part in parts.items():
        lines += [f"{title}:", *(f"  > {visible(line.expandtabs().rstrip())}" for line in part)] if part else []
    stdout.write("".join(f"{line}\n" for line in lines))
    if result is not None and result.pending:
        show_calls(stdout, result.pending, "waiting:", result.notes, with_ids=True)
    return 0


@runs.command(help="Forget a run. Its id can then run again, and would repeat its writes.")
@_RUN
@_STORE
@_OWNER
def delete(run_id: str, location: str, owner: str | None) -> int:
    store = open_store(location, must_exist=True)
    run = _find(store, run_id, owner)
    with explained():
        store.delete(run_id, name=run.name, owner=run.owner, workspace=run.workspace)
    return 0


def _answering(function: F) -> F:
    for add in (
        click.option("--stdin", "has_input", is_flag=True, help="The script's input is piped in again."),
        TRACE,
        JSON_RESULT,
        _OWNER,
        click.option("--all", "is_for_all", is_flag=True, help="Every approval that the run waits for now."),
        click.argument("ids", nargs=-1, metavar="[ID]..."),
        _RUN,
    ):
        function = add(function)
    return function


@with_setup
@runs.command(help="Allow calls and go on with the run. With no ID, it asks on the terminal.")
@_answering
@click.option("--done", metavar="OUTPUT", help="For a write in doubt: it did take effect, with this output.")
@click.option("--input", "content", metavar="JSON", help="For a call that wants input: the answer, as an object.")
def approve(setup: Setup, done: str | None, content: str | None, **given: Any) -> int:
    from scripted_tool.sources.documents import parse_json

    if (done, content) != (None, None) and (len(given["ids"]) != 1 or None not in (done, content)):
        raise Problem("--done and --input each go with the ID of one call")
    answer: Answer = True if done is None else Done(done or None)
    if content is not None:
        with explained("--input"):
            answer = parse_json(os.fsencode(content))
        if not isinstance(answer, dict):
            raise Problem("--input takes a JSON object")
    return _resume(setup, answer, **given)


@with_setup
@runs.command(help="Deny calls and go on with the run.")
@_answering
@click.option("--reason", metavar="TEXT", help="What the script is told.")
def deny(setup: Setup, reason: str | None, **given: Any) -> int:
    if not given["ids"] and not given["is_for_all"]:
        raise Problem("say which calls to deny: by their IDs, or with --all")
    return _resume(setup, reason or False, **given)


def _resume(
    setup: Setup,
    answer: Answer,
    *,
    run_id: str,
    ids: Sequence[str],
    is_for_all: bool,
    owner: str | None,
    as_json: bool,
    trace: bool,
    has_input: bool,
) -> int:
    if ids and is_for_all:
        raise Problem("give either IDs or --all")
    display = Display(claim_stdout(), as_json, trace)
    workspace = workspace_of(setup)
    tool = gather(setup, store_must_exist=True)
    if not tool.store.is_lasting:
        raise Problem("say where the run is kept, with --store")
    run = _find(tool.store, run_id, owner)
    with explained():
        result = run.result
    if run.state == "ended":
        assert result is not None
        display.finish(result)
        return result.exit_code
    if run.name != tool.name:
        raise Problem(f"run {run_id!r} belongs to the tool {run.name!r}; give the --tools that it began with")
    tool = restricted(tool, setup, run)
    if workspace is None and run.workspace is not None:
        from scripted_tool.cli.workspaces import open_workspace

        workspace = open_workspace(setup)  # The stdio gateway has one unasked.
    runner = Runner(tool, setup, display, workspace, run.owner)
    may_ask = not ids and not is_for_all
    if may_ask and run.pending and runner.terminal is None:
        raise Problem("there is no terminal to ask on; say which calls to allow: by their IDs, or with --all")
    if is_for_all and not (ids := [call.id for call in run.pending if call.kind == "approval"]) and run.pending:
        raise Problem("--all answers only approvals; give the ID of a write in doubt, or of a call that wants input")
    stdin = PipedInput(tool.store) if has_input else MissingInput()
    try:
        return runner.resume(run, dict.fromkeys(ids, answer), stdin, may_ask=may_ask)
    except InputMissing:
        raise Problem("the script now reads its input; repeat this command with --stdin, and pipe that in") from None


def _find(store: RunStore, run_id: str, owner: str | None) -> StoredRun:
    with explained():
        run = store.get(run_id, owner=... if owner is None else owner)
    if run is None:
        raise Problem(f"there is no run {run_id!r}" + ("" if owner is None else " of that owner"))
    return run


def _summary(run: StoredRun) -> dict[str, Any]:
    names = "run_id", "name", "owner", "workspace", "state", "is_live"
    times = {name: getattr(run, name).isoformat() for name in ("created", "updated", "expires")}
    pending = [call.to_dict() for call in run.pending] if _is_readable(run) else None
    return {name: getattr(run, name) for name in names} | times | {"pending": pending}


def _is_readable(run: StoredRun) -> bool:
    """A later release may have stored it, or it may be damaged. That must not hide the other runs."""
    try:
        return run.pending is not None
    except StoreError:
        return False


def _row(run: StoredRun) -> tuple[str, ...]:
    script = clipped(" ".join(run.script[:200].split()), 40)
    state, waiting = (_state(run), len(run.pending)) if _is_readable(run) else ("unreadable", 0)
    return run.run_id, state, str(waiting or ""), run.name, run.owner or "", _time(run.updated), script


def _state(run: StoredRun) -> str:
    if run.state == "ended" and run.result is not None:
        return f"ended ({run.result.exit_code})"
    return "running" if run.is_live else "interrupted" if run.state == "running" else run.state


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"
