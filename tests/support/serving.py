"""Real HTTP servers on loopback, for the tests."""

import socket
import threading
import time
from contextlib import contextmanager

import uvicorn


def listening_socket():
    """Connections queue on it at once, so nobody has to wait for the server behind it to start."""
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def served(app):
    """Gives the URL of an ASGI app."""
    listener, url = listening_socket()
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", lifespan="off"))
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join()
        listener.close()


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
