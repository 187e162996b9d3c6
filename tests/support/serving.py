"""Real HTTP servers on loopback, for the tests."""

import json
import socket
import threading
import time
from collections import namedtuple
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import uvicorn


def listening_socket():
    """Connections queue on it at once, so nobody has to wait for the server behind it to start."""
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def served(app, lifespan="off"):
    """Gives the URL of an ASGI app."""
    listener, url = listening_socket()
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", lifespan=lifespan))
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join()
        listener.close()


class _Recorder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self.answer

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Seen(self.command, self.path, self.headers, body, self.client_address[1])
        self.server.seen.append(request)
        if (reply := self.server.answer(request)) is None:
            self.close_connection = True
            return
        status, headers, body = reply
        if not isinstance(body, bytes):
            headers, body = {"Content-Type": "application/json", **headers}, json.dumps(body).encode()
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)


#: `port` tells the client's connections apart.
Seen = namedtuple("Seen", "method target headers body port")


@contextmanager
def recording(answer=lambda request: (200, {}, {})):
    """A server with a `url`, and each request in `seen`.

    Its `answer(request)` gives a status, headers and a body of bytes or JSON data, or None to hang up.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Recorder, bind_and_activate=False) as server:
        server.request_queue_size = 64
        server.server_bind()
        server.server_activate()
        server.url, server.seen, server.answer = f"http://127.0.0.1:{server.server_port}", [], answer
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        try:
            yield server
        finally:
            server.shutdown()


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
