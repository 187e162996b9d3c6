"""A small back end for tests of the guard. Whatever has the id 404 fails."""

import asyncio

from scripted_tool import ScriptedTool, ToolError


class Backend:
    def __init__(self, *, is_async=False):
        self.writes = []

        def get(id: int):
            if id == 404:
                raise ToolError("not found")
            return {"id": id, "price": 19.9}

        def down():
            raise ToolError("503")

        def prose():
            return "Error: try again later"

        def put(id: int):
            self.writes.append(id)
            return get(id)

        async def slow(ms: int, id: int = 0):
            await asyncio.sleep(ms / 1000)
            return get(id)

        async def slow_put(ms: int, id: int):
            await asyncio.sleep(ms / 1000)
            return put(id)

        async def get_soon(id: int):
            return await slow(1, id)

        async def put_soon(id: int):
            return await slow_put(1, id)

        self.builder = ScriptedTool.builder("backend").tool(slow_put)
        for read in (down, prose, slow):
            self.builder.tool(read, read_only=True)
        self.builder.tool(get_soon if is_async else get, name="get", read_only=True)
        self.builder.tool(put_soon if is_async else put, name="put")
        self.tool = self.builder.build()
