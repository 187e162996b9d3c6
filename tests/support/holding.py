"""An HTTP API on loopback that answers /quick at once, and holds /slow until its client leaves."""

import asyncio
import threading
from contextlib import contextmanager, suppress

from scripted_tool.sources import openapi

_PATHS = {f"/{name}": {"get": {"operationId": f"{name}_page"}} for name in ("quick", "slow")}
_ANSWER = b'HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 8\r\n\r\n{"id":7}'


@contextmanager
def holding_api(**options):
    """Gives the source, whose commands are `quick_page` and `slow_page`, and the set of connections that are held."""
    held, loop = set(), asyncio.new_event_loop()

    async def answer(reader, writer):
        with suppress(OSError, EOFError):
            while b"/slow" not in await reader.readuntil(b"\r\n\r\n"):
                writer.write(_ANSWER)
            held.add(writer)
            await reader.read()
        held.discard(writer)
        writer.close()

    async def stop():
        server.close()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    server = loop.run_until_complete(asyncio.start_server(answer, "127.0.0.1", 0, backlog=512))
    (thread := threading.Thread(target=loop.run_forever, daemon=True)).start()
    spec = {"openapi": "3.1.0", "info": {"title": "holding", "version": "1"}, "paths": _PATHS}
    try:
        with openapi.load(spec, base_url=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", **options) as api:
            yield api, held
    finally:
        asyncio.run_coroutine_threadsafe(stop(), loop).result(60)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
