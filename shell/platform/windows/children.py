"""Child processes: spawning, killing and reaping them."""

import _winapi
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

assert sys.platform == "win32"

from shell.platform.windows import kernel
from shell.platform.windows.jobs import Job
from shell.platform.windows.pipes import HostEnd

_SIGABRT, _SIGKILL, _SIGSEGV = 6, 9, 11
_KILLED = 128 + _SIGKILL
#: The exit codes of `abort`, old and new, of an access violation and of a stack overflow.
_SIGNALS = {3: _SIGABRT, 0xC0000409: _SIGABRT, 0xC0000005: _SIGSEGV, 0xC00000FD: _SIGSEGV}
_SIGNALS[_KILLED] = _SIGKILL
_SET_INFORMATION = 0x200


class Exit(NamedTuple):
    """How a child ended."""

    #: Its exit code, or minus the signal that would have ended it on Linux.
    status: int

    @property
    def faulted(self) -> bool:
        return -self.status in (_SIGSEGV, _SIGABRT)

    @property
    def passed_file_size(self) -> bool:
        return False

    @property
    def segfaulted(self) -> bool:
        return self.status == -_SIGSEGV


class Child:
    """A process with pipes, which gets no Ctrl-C from the terminal and never outlives the host."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], folder: str) -> None:
        with ExitStack() as always, ExitStack() as on_failure:
            self._input, self._output = (self._pipe(always, on_failure, reads=reads) for reads in (False, True))
            self._process = process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=self._input.childs_end,
                stdout=self._output.childs_end,
                stderr=subprocess.PIPE,
                cwd=folder,
                env={**environment, "SYSTEMROOT": os.environ.get("SYSTEMROOT", "")},  # Parts of Windows need it.
                creationflags=subprocess.CREATE_NO_WINDOW,
            )
            on_failure.enter_context(process)
            on_failure.callback(process.kill)
            self._job = Job(process.pid)
            on_failure.pop_all()
        self.stderr = process.stderr
        self.poll_stdin, self.write = self._input.is_done, self._input.write
        self.poll_stdout, self.read = self._output.poll_for_input, self._output.read

    def lower_priority(self) -> None:
        with suppress(OSError):  # It has ended.
            process = kernel.open_process(_SET_INFORMATION, False, self._process.pid)
            try:
                kernel.set_priority_class(process, subprocess.BELOW_NORMAL_PRIORITY_CLASS)
            finally:
                _winapi.CloseHandle(process)

    def kill(self) -> None:
        """Safe from any thread."""
        with suppress(OSError):  # It has ended.
            os.kill(self._process.pid, _KILLED)

    def reap(self) -> Exit:
        """Kill it if it lives, and wait for it."""
        self.kill()
        code = self._process.wait()
        self._job.close()
        return Exit(-_SIGNALS[code] if code in _SIGNALS else code)

    def close(self) -> None:
        self._job.close()
        for pipe in (self._input, self._output, self.stderr):
            if pipe is not None:
                pipe.close()

    @staticmethod
    def _pipe(always: ExitStack, on_failure: ExitStack, *, reads: bool) -> HostEnd:
        pipe = HostEnd(reads=reads)
        always.callback(os.close, pipe.childs_end)
        on_failure.callback(pipe.close)
        return pipe
