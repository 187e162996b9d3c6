import signal

import pytest


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_works():
    """In a background job SIGINT is ignored, and the programs that the tests start would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
