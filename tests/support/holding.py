"""An API on loopback, in a process of its own. It answers /quick at once, and holds /slow until the client leaves."""

import asyncio
import json
import subprocess
import sys
from contextlib import contextmanager, suppress

_PATHS = {f"/{name}": {"get": {"operationId": f"{name}_page"}} for name in ("quick", "slow")}
_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"


@contextmanager
def holding_api(**options):
    """A source with the commands `slow_page` and `quick_page`. The second tells how many of the first are `held`."""
    from scripted_tool.sources import openapi

    spec = {"openapi": "3.1.0", "info": {"title": "holding", "version": "1"}, "paths": _PATHS}
    with subprocess.Popen([sys.executable, "-I", __file__], stdout=subprocess.PIPE) as server:
        try:
            with openapi.load(spec, base_url=f"http://127.0.0.1:{int(server.stdout.readline())}", **options) as api:
                yield api
        finally:
            server.kill()


async def serve():
    held = set()

    async def answer(reader, writer):
        with suppress(OSError, EOFError):
            while b"/slow" not in await reader.readuntil(b"\r\n\r\n"):
                body = json.dumps({"id": 7, "held": len(held)}).encode()
                writer.write(_HEAD % len(body) + body)
            held.add(writer)
            await reader.read()
        held.discard(writer)
        writer.close()

    server = await asyncio.start_server(answer, "127.0.0.1", 0, backlog=512)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve())
