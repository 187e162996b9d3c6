"""The interpreter's part in `shell.failures`: what counts as one, what tests it, and how a pipeline passes it on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from shell.errors import SIGPIPE, Signalled
from shell.failures import FailedStatus, Failure, Mark, carried, hold, obstruct
from shell.survey import may_run
from shell.survey.statuses import GREPS, fate_of, is_predicate, statuses_examined
from shell.syntax import nodes

if TYPE_CHECKING:
    from shell.interp.processes import Process, Run

_GIVES_UP = ("return", "exit", "false")


def concluded(process: Process, status: int, argv: Sequence[str] = ()) -> int:
    """The status of a command that may have complained. If it did and the status is not 0, that is a failure."""
    message, process.complaint = process.complaint, None
    if message is not None and status and type(status) is not FailedStatus:
        status = process.fail(status, message)
    # An awk program's own `exit 1` with a message is no mistake in the question.
    if is_predicate(argv) and (not argv[0].endswith("awk") or (message or "").startswith(f"{argv[0]}:")):
        obstruct(status, "answer")
    return status


def test(process: Process, status: int) -> None:
    """The script has looked at this status."""
    if process.failures is not None and (failures := carried(status)):
        process.failures.test(status)
        if len(process.ancestry) > 1:
            process.extras = process.extras._replace(last_tested=failures[-1])


def given_up(process: Process, status: int) -> int:
    """The status for `return` or `exit`. After `failing || …`, it passes the failure on to `output_ended`."""
    failure = process.extras.last_tested
    if status and failure is not None and not carried(status) and process.ancestry[-1] in failure.ancestry:
        return FailedStatus.of(status, [failure])
    return status


def output_ended(process: Process, status: int) -> None:
    """For a subshell whose output is read. In `keep=$(list || exit)` the script goes on, with that output missing."""
    if status and process.failures is not None:
        for failure in carried(status):
            if failure.is_shown:
                process.failures.reopen(failure)


def examining(run: Run, node: nodes.Command) -> Run:
    """A command that tests or stores `$?` or `PIPESTATUS` tests the failures that those carry."""
    names = statuses_examined(node)
    if not names:
        return run

    def examine_and_run(process: Process) -> int:
        # A trap on ERR that notes `$?` is a log, not the script's answer to this failure.
        if process.failures is not None and process.extras.running_traps <= {"EXIT"}:
            statuses = process.pipe_status if "PIPESTATUS" in names else []
            for status in (process.status if "?" in names else 0, *_as_list(statuses)):
                test(process, status)
        return run(process)

    return examine_and_run


def _as_list(statuses: int | list[int]) -> list[int]:
    return [statuses] if isinstance(statuses, int) else statuses


def watching(run: Run, node: nodes.Simple, text: str) -> Run:
    """What a simple command needs for the sake of failures, which for most is nothing. `text` has all its words."""
    if "?" in text or "PIPESTATUS" in text:
        return examining(_watching(run, node, text), node)
    return _watching(run, node, text)


def _watching(run: Run, node: nodes.Simple, text: str) -> Run:
    if node.redirects and ("$(" in text or "`" in text or "<(" in text):

        def mark_and_run(process: Process) -> int:
            """In `echo "$(failing)" > file` the failure comes before the file is opened."""
            if process.failures is not None:
                process.extras = process.extras._replace(began=(node, now(process)))
            return run(process)

        return mark_and_run
    if node.words and (name := node.words[0].source) in _GIVES_UP:

        def give_up(process: Process) -> int:
            """`echo "no such user" >&2; return 1` is a script's own way to fail with a message."""
            before, ends_script = process.command, name == "exit" and len(process.ancestry) == 1
            if type(before) is nodes.Simple and any(map(_goes_to_stderr, before.redirects)) and not ends_script:
                process.complain_quietly(" ".join(process.argv[1:]))
            return run(process)

        return give_up
    return run


def _goes_to_stderr(redirect: nodes.Redirect) -> bool:
    stderr = "2" if redirect.operator == ">&" else "/dev/stderr"
    return redirect.descriptor in (None, 1) and redirect.target.source == stderr


def now(process: Process) -> Mark:
    assert process.failures is not None
    return Mark(process.failures.count, process.session.last_pid)


def is_status_tested(process: Process) -> bool:
    """Whether the running command's status is going to reach a test."""
    roots: list[nodes.Script | nodes.Command] = [
        process.session.script,
        *(function.definition for function in process.functions.values()),
    ]
    command, frame, pipefail = process.command, process.frame, "pipefail" in process.options
    while (fate := fate_of(command, roots, pipefail=pipefail)) == "returned" and frame is not None:
        command, frame = frame.call, frame.caller
    return fate in ("tested", "tested by stage")


def pipeline_status(process: Process, stages: Sequence[Process], pipes: Sequence[object], statuses: list[int]) -> int:
    """The status of a pipeline in which some stage failed. `pipes` has the stdout of each stage but the last."""
    pipefail = "pipefail" in process.options
    status = next(filter(None, reversed(statuses)), 0) if pipefail else statuses[-1]
    kept: list[Failure] = []
    for place in reversed(range(len(statuses))):
        hold(statuses[place], None)
        later = list(zip(stages[place + 1 :], statuses[place + 1 :], strict=True))
        # A later stage that says "no" has decided the status, whatever the failure did.
        is_asked = any(is_predicate(stage.argv) or _says_no(answer) for stage, answer in later)
        for failure in carried(statuses[place]):
            if later and process.failures is not None and process.failures.is_tested(failure):
                continue
            is_piped = bool(later) and failure.stderr is pipes[place]
            if is_piped and stages[-1].argv[0] in GREPS:  # `failing 2>&1 | grep -q "not found"`
                kept.append(failure)
            elif is_piped and not pipefail:
                failure.obstacle = failure.obstacle or "piped stderr"
            else:
                failure.obstacle = "piped to answer" if is_asked and failure.can_be_tested() else failure.obstacle
                kept.append(failure)
                status = status or statuses[place]
    return FailedStatus.of(status, kept) if kept else int(status)


def _says_no(status: int) -> bool:
    return type(status) is not FailedStatus and status not in (0, 128 + SIGPIPE)


def killed(process: Process, signal: Signalled) -> int:
    """The status of a process that a signal ends. It carries the failures of the commands that were cut short."""
    if (failures := process.failures) is None:
        return signal.status
    process.complaint = None
    if signal.number == SIGPIPE and signal.target is None:
        return met_closed_pipe(process, signal.status)
    pid = process.ancestry[-1]
    cut_short = [each for each in failures.untested() if each.is_interrupted and pid in each.ancestry]
    return FailedStatus.of(signal.status, cut_short) if cut_short else signal.status


def met_closed_pipe(process: Process, status: int) -> int:
    """A closed pipe has ended this stage. That is a failure only if the stage had more than output to give."""
    process.complaint = None
    if has_essential_work(process):
        status = process.fail(status, "its pipe was closed, as head does, before it had run to its end")
        obstruct(status, "closed pipe")
    return status


def has_essential_work(process: Process) -> bool:
    """Whether this stage may run a command that must not be skipped."""
    if (failures := process.failures) is None:
        return False
    return _may_run(process, failures.is_essential)


def should_end_loop(process: Process) -> bool:
    """Whether to end a loop of the host's commands whose output nobody reads, where bash would go on.

    So `head` can stop a paging loop.
    """
    if process.failures is None or not process.loop_depth or not process.stdout.is_broken():
        return False
    commands = process.session.commands
    calls_host = _may_run(process, lambda name: commands.get(name) is not None)
    return calls_host and not has_essential_work(process)


def _may_run(process: Process, is_wanted: Callable[[str], bool]) -> bool:
    return may_run_in(process, process.stage or nodes.Sequence(process.session.script.commands), is_wanted)


def may_run_in(process: Process, code: nodes.Command, is_wanted: Callable[[str], bool]) -> bool:
    bodies = {name: function.definition.body for name, function in process.functions.items()}
    return may_run(code, bodies, is_wanted, process.scheduler)
