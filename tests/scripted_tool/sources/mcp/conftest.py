"""The demo server, over each transport and protocol."""

import pytest

from tests.support.mcp_kit import WAYS, build, connected, http_process
from tests.support.serving import listening_socket


@pytest.fixture(scope="session")
def url():
    listener, address = listening_socket()
    with listener, http_process(listener):
        yield f"{address}/mcp"


@pytest.fixture(scope="session", params=WAYS, ids="-".join)
def way(request):
    return request.param


@pytest.fixture(scope="session")
def tool(way, url):
    with connected(way, url) as source:
        yield build(source)
