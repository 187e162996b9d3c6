"""A real image, and a tool that returns it."""

import base64
import random
import struct
import zlib

from scripted_tool import ScriptedTool, ToolDef


def png(side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    noise = random.Random(side)
    rows = b"".join(b"\0" + noise.randbytes(3 * side) for _ in range(side))
    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


PNG = png(8)
BASE64 = base64.b64encode(PNG).decode()
DATA_URL = f"data:image/png;base64,{BASE64}"
#: Needs no tool.
DRAW = f"base64 -d <<< {BASE64} > a.png; "


def camera(data=PNG):
    """`shot` saves a file, and `download` prints the bytes."""
    builder = ScriptedTool.builder("shop")
    builder.tool(ToolDef("shot", "Take a picture.", read_only=True), lambda args: args.save_file(data))
    return builder.tool(ToolDef("download", "Get a picture.", read_only=True), lambda _: data)
