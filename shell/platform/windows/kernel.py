"""The functions of kernel32 that the standard library does not wrap."""

import ctypes
import sys
from collections.abc import Callable
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPVOID
from typing import Any

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)


def _checked(result: int | None, *_: object) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


def _function(name: str, result: Any, *parameters: Any) -> Callable[..., int]:
    """It raises OSError where the function gives zero."""
    function = _kernel[name]
    function.restype, function.argtypes, function.errcheck = result, parameters, _checked  # type: ignore[assignment]
    return function


assign_to_job = _function("AssignProcessToJobObject", BOOL, HANDLE, HANDLE)
create_job = _function("CreateJobObjectW", HANDLE, LPVOID, LPVOID)
flush_console_input = _function("FlushConsoleInputBuffer", BOOL, HANDLE)
get_console_mode = _function("GetConsoleMode", BOOL, HANDLE, LPVOID)
lock_range = _function("LockFileEx", BOOL, HANDLE, DWORD, DWORD, DWORD, DWORD, LPVOID)
open_process = _function("OpenProcess", HANDLE, DWORD, BOOL, DWORD)
set_job_information = _function("SetInformationJobObject", BOOL, HANDLE, ctypes.c_int, LPVOID, DWORD)
set_priority_class = _function("SetPriorityClass", BOOL, HANDLE, DWORD)
unlock_range = _function("UnlockFileEx", BOOL, HANDLE, DWORD, DWORD, DWORD, LPVOID)
