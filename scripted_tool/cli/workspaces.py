"""`--workspace`, `--mount` and `--asset`."""

from __future__ import annotations

import os
from collections.abc import Iterable

from scripted_tool.cli.problems import Problem, explained
from scripted_tool.cli.setup import Setup
from scripted_tool.workspace import Workspace
from scripted_tool.workspace.mounts import default_name
from scripted_tool.workspace.results import RESULTS_QUOTA
from scripted_tool.workspace.runlog import MAX_LOG_SIZE


class _ForOneRun(Workspace):
    """Mounts and assets around a home that is thrown away."""

    _home_lasts = False


def open_workspace(setup: Setup, *, keeps_home: bool = False, keeps_results: bool = False) -> Workspace:
    """A process that runs many scripts for one client may keep these in memory between them."""
    if setup.read_only and setup.mount:
        raise Problem("--mount lets scripts change the host's files; with --read-only, use --asset")
    for name in ("workspace_id", "max_log_size", "max_logs"):
        if getattr(setup, name) is not None and setup.workspace is None:
            raise Problem(f"--{name.replace('_', '-')} goes with --workspace")
    with explained():
        return (Workspace if keeps_home or setup.workspace is not None else _ForOneRun)(
            storage=setup.workspace,
            id="default" if setup.workspace_id is None else setup.workspace_id,
            mounts=_shown("--mount", setup.mount),
            assets=_shown("--asset", setup.asset),
            quota=setup.quota,
            results_quota=RESULTS_QUOTA if keeps_results else 0,
            max_log_size=MAX_LOG_SIZE if setup.max_log_size is None else setup.max_log_size,
            max_logs=setup.max_logs,
        )


def _shown(option: str, texts: Iterable[str]) -> dict[str, str]:
    """The host's path for each that scripts see. A path that exists is only that, even if it is `year=2024`."""
    shown: dict[str, str] = {}
    for text in texts:
        name, separated, host = text.partition("=")
        if not separated or os.path.lexists(text):
            name, host = default_name(text), text
            if ":" in text and not os.path.lexists(text):
                raise Problem(f"{option}: {text} does not exist; to choose where scripts see a path, write NAME=PATH")
        if name in shown:
            raise Problem(f"{option}: two paths are named {name}; give one another name, as in other={host}")
        shown[name] = host
    return shown
