import pytest

from tests.support.serving import recording


@pytest.fixture
def server():
    with recording() as running:
        yield running
