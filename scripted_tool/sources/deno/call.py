"""One call of a code tool: show it the files, run it, and keep what it changed only if it succeeds."""

from __future__ import annotations

import logging
import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from weakref import WeakKeyDictionary

from scripted_tool.definition import Effect, ToolArgs, ToolDef, ToolError
from scripted_tool.run.file_changes import FileChange
from scripted_tool.run.hostcall import InTask
from scripted_tool.sources.deno.configuration import Configuration
from scripted_tool.sources.deno.grants import Grants
from scripted_tool.sources.deno.process import LONGEST_CONSOLE, Process
from scripted_tool.sources.deno.program import LARGEST_CACHE, Program
from scripted_tool.sources.deno.scratch import walk
from scripted_tool.sources.deno.view import NoRoom, View
from scripted_tool.sources.effects import failure, write_failure
from scripted_tool.sources.outgoing import as_double, as_utf8_json
from scripted_tool.support.json_data import uploads_apart, with_leaves
from scripted_tool.workspace import Workspace
from scripted_tool.workspace.session import WorkspaceSession, new_execution_id
from shell import HOME, MOST_ENTRIES, Context, Exit, NoThread, Shares, Volume, system_time

_TIMED_OUT, _KILLED = 124, 137
_LONGEST_MESSAGE = 4000
_LINGER_SECONDS = 1
_LINGERED = "it had answered, and only left a timer or a connection open"
_OVER_QUOTA = "its files passed the quota"
#: A model would add these flags to its script.
_DENO_ADVICE = re.compile(r"run again with the --allow-[a-z]+ flag|but --no-(?:remote|npm) is specified")

_PROCESSES = Shares(24, setting="code_tools")
_console = logging.getLogger("scripted_tool.deno")
_idle_views: WeakKeyDictionary[Workspace, list[View]] = WeakKeyDictionary()
_empty_views: list[View] = []


class CodeTool(InTask):
    """A tool's callback. It holds nothing of a run, so runs and threads share it."""

    def __init__(self, program: Program, configuration: Configuration, grants: Grants) -> None:
        self.program = program
        self.configuration = configuration
        self.grants = grants

    def call(
        self,
        definition: ToolDef,
        shell: Context,
        session: WorkspaceSession | None,
        changes: list[FileChange],
        args: ToolArgs,
    ) -> str | None:
        with ExitStack() as held:
            with args.unsent():
                held.enter_context(shell.scheduler.place_in(_PROCESSES))
            view = held.enter_context(_borrowed_view(session))
            return _Call(self, definition, shell, session, view, args).make(changes)

    def unsaved(self, error: OSError) -> ToolError:
        reason = self.configuration.hidden(f"the tool ran, but {error.filename} could not be saved: {error.strerror}")
        # Any error but `NoRoom` may leave some files changed.
        return write_failure(reason, "done" if self.grants.net else "none" if isinstance(error, NoRoom) else "unknown")


@contextmanager
def _borrowed_view(session: WorkspaceSession | None) -> Iterator[View]:
    """A workspace keeps its views, so that a large asset is copied once."""
    idle = _empty_views if session is None else _idle_views.setdefault(session.workspace, [])
    try:
        view = idle.pop()
    except IndexError:
        view = View()
    if not view.scratch.is_usable():
        view = View()
    is_tidy = False
    try:
        yield view
        is_tidy = True
    except _Thrown:
        is_tidy = session is not None
        raise
    finally:
        if is_tidy:
            if session is None:
                view.empty(HOME)
            idle.append(view)
        else:
            view.scratch.remove()


class _Thrown(ToolError):
    """The tool itself threw, within its limits."""


class _Call:
    def __init__(
        self,
        tool: CodeTool,
        definition: ToolDef,
        shell: Context,
        session: WorkspaceSession | None,
        view: View,
        args: ToolArgs,
    ) -> None:
        self.tool = tool
        self.definition = definition
        self.shell = shell
        self.session = session
        self.view = view
        self.args = args
        #: Of a call that fails once the tool has started. Its files are dropped, but not what it sent.
        self.effect: Effect = "unknown" if tool.grants.net else "none"
        self.program = tool.program.installed()
        mounts = () if session is None else session.workspace.mounts
        self.mounts = [mount.path for mount in mounts if mount.writable]
        self.assets = [mount.path for mount in mounts if not mount.writable]
        self.shown = [HOME, *self.mounts, *self.assets]
        self.writable = [] if definition.read_only else [HOME, *self.mounts]

    def make(self, changes: list[FileChange]) -> str | None:
        fs, view = self.shell.fs, self.view
        inputs, uploads = uploads_apart(self.args.params)
        request = as_utf8_json(
            {
                "entry": self.program.entry.as_uri(),
                "config": self.tool.configuration.values,
                "inputs": with_leaves(inputs, as_double),
                "uploads": uploads,
                "reply": view.reply,
                "view": view.root,
                "shown": self.shown,
            }
        )
        try:
            view.refresh(fs, self.shown)
        except OSError as error:
            raise ToolError(f"cannot give the tool its files: {error.strerror}; the call was not made") from error
        self._run(request, sum(view.size(top) + max(0, room) for top, room in self._rooms().items()))
        result = self._reply()
        try:
            changes += view.changes(fs, self._rooms())
        except OSError as error:
            raise self.tool.unsaved(error) from error
        return result

    def _rooms(self) -> dict[str, int]:
        """The bytes that may be added below each writable path."""
        rooms = {}
        for top in self.writable:
            node = self.shell.fs.find(top)
            volume = node.device if node else None
            rooms[top] = volume.room() if isinstance(volume, Volume) else self.shell.budget.limits.max_memory
        return rooms

    def _run(self, request: bytes, most_bytes: int) -> None:
        scheduler, timeout = self.shell.scheduler, self.definition.timeout
        home = self.view.root + HOME
        os.makedirs(home, exist_ok=True)
        # Relative, so that a comma in the name of the temporary directory is no part of a grant.
        readable = [os.path.relpath(path, home) for path in (self.view.root, self.program.code)]
        writable = [os.path.relpath(path, home) for path in (self.view.reply, *self._in_view(self.writable))]
        arguments = [*self.tool.grants.flags(readable, writable), str(self.program.runner)]
        try:
            process = Process(arguments, self._environment(), home)
        except OSError as error:
            raise ToolError(f"cannot start Deno: {error.strerror}; the call was not made") from error
        try:
            process.confine(self.tool.grants.max_memory, max(most_bytes, LARGEST_CACHE))
            served = scheduler.in_thread(partial(process.serve, request, partial(self._watchdog, process, most_bytes)))
            if not scheduler.wait(served, timeout):
                raise self._cut_short(f"killed after {timeout:g} s", _TIMED_OUT)
            served.result()
        except NoThread as refusal:
            raise ToolError(f"{refusal.strerror}; the call was not made") from refusal
        finally:
            ending = process.reap()
            self._log_console(bytes(process.console))
        self.program.trim_cache()
        self._check_ending(process, ending)

    def _check_ending(self, process: Process, ending: Exit) -> None:
        reason = process.kill_reason
        if reason == _LINGERED:
            return
        if ending.passed_file_size:
            reason = _OVER_QUOTA
        elif ending.status < 0 and b"Fatal JavaScript out of memory" in process.console:
            reason = self._out_of_memory()
        if reason is not None:
            raise self._cut_short(f"killed: {reason}", _KILLED)
        if ending.status or not os.path.isfile(self.view.reply):
            raise self._cut_short(f"the tool ended with status {ending.status} and no result")

    def _cut_short(self, reason: str, exit_code: int = 1) -> ToolError:
        return failure(self.args, f"{reason}; its changes to files were dropped", self.effect, exit_code)

    def _environment(self) -> dict[str, str]:
        session = self.session
        execution = new_execution_id() if session is None else session.execution_id
        return {
            "DENO_DIR": str(self.program.cache),
            "DENO_NO_PACKAGE_JSON": "1",
            "DENO_NO_UPDATE_CHECK": "1",
            "HOME": str(self.program.cache),  # Or Deno finds the user's .npmrc, with its tokens.
            "NO_COLOR": "1",
            "TMPDIR": os.devnull,
            "TZ": "UTC",
            "SHINKAI_HOME": self.view.root + HOME,
            "SHINKAI_MOUNT": ",".join(self._in_view(self.mounts)),
            "SHINKAI_ASSETS": ",".join(self._in_view(self.assets)),
            "SHINKAI_CONTEXT_ID": execution if session is None else session.workspace.id,
            "SHINKAI_EXECUTION_ID": execution,
            **self.tool.grants.variables(),
        }

    def _in_view(self, paths: list[str]) -> list[str]:
        return [self.view.root + path for path in paths]

    def _watchdog(self, process: Process, most_bytes: int) -> str | None:
        """Why to kill the process now, if at all. It runs on the thread that watches it."""
        if process.memory() > self.tool.grants.max_memory:
            return self._out_of_memory()
        open_files = [status for path, status in process.open_files() if path.startswith(self.view.scratch.path)]
        # A file that is removed while open still takes up room.
        size, entries = sum(status.st_size for status in open_files if not status.st_nlink), -len(self.view)
        for top in self._in_view(self.writable):
            for _, status in walk(top):
                size += status.st_size if stat.S_ISREG(status.st_mode) else 0
                entries += 1
        if size > most_bytes or entries > MOST_ENTRIES:
            return _OVER_QUOTA
        if os.path.isdir(self.view.reply):  # It may write there, and only one file has its size bounded.
            return "it wrote outside its home and mounts"
        if self.program.trim_cache():
            return "it imported too much code"
        with suppress(FileNotFoundError):
            if not open_files and system_time() - os.stat(self.view.reply).st_ctime > _LINGER_SECONDS:
                return _LINGERED
        return None

    def _out_of_memory(self) -> str:
        return f"it passed its memory limit ({self.tool.grants.max_memory // 1024**2} MB)"

    def _reply(self) -> str | None:
        with open(self.view.reply, "rb") as reply:
            if (sign := reply.read(1)) != b"+":
                message = reply.read(_LONGEST_MESSAGE).decode(errors="replace")
                message = self._presentable(message, cut=bool(reply.read(1)))
                thrown = failure(self.args, message, "none" if sign == b"!" else self.effect)
                raise _Thrown(thrown.message, effect=thrown.effect)
            self.shell.budget.charge(2 * os.fstat(reply.fileno()).st_size)
            return reply.read().decode(errors="replace").replace(self.view.root, "") or None

    def _presentable(self, text: str, *, cut: bool = False) -> str:
        """Without the configuration, and with paths as the script knows them."""
        text = self.tool.configuration.hidden(text, cut=cut)
        text = _DENO_ADVICE.sub("the host has not granted that", text)
        code = self.program.code
        return text.replace(self.view.root, "").replace(f"{code.as_uri()}/", "").replace(f"{code}/", "")

    def _log_console(self, output: bytes) -> None:
        if output:
            text = self._presentable(output.decode(errors="replace"), cut=len(output) >= LONGEST_CONSOLE)
            _console.info("%s: %s", self.definition.name, text.rstrip("\n"))
            if self.session is not None and self.session.log is not None:
                self.session.log.write("console", tool=self.definition.name, line=self.shell.line, text=text)
