import ctypes
import re
import signal
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
#: The product's words for what it refuses off Linux.
REFUSAL = re.compile(r"storage, mounts and assets are not supported on Windows|code tools need Linux")
UNIX_MODULES = ("fcntl", "pty", "pwd", "resource", "termios")


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_works():
    """In a background job SIGINT is ignored, and the programs that the tests start would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("posix") and sys.platform == "win32":
        pytest.skip("needs POSIX")
    if item.get_closest_marker("linux") and sys.platform != "linux":
        pytest.skip("needs Linux")
    if item.get_closest_marker("bounded_worker") and is_wine():
        pytest.skip("Wine accepts a Job Object's memory limit, and does not apply it")


def is_wine():
    return sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and sys.platform != "linux" and (reason := why_it_cannot_apply(call.excinfo)):
        report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1], reason)
    return report


def why_it_cannot_apply(failure):
    """The test met a feature that is refused on this system, or its own code called one that the system lacks."""
    if failure is None:
        return None
    error = failure.value
    if refusal := REFUSAL.search(repr(error) + str(error)):
        return refusal[0]
    is_absent = (isinstance(error, AttributeError) and getattr(error.obj, "__name__", "") in ("os", "signal")) or (
        isinstance(error, ModuleNotFoundError) and error.name in UNIX_MODULES
    )
    return str(error) if is_absent and Path(failure.traceback[-1].path).is_relative_to(TESTS) else None
