"""A reply as MCP's content blocks, which can carry any file."""

from urllib.parse import quote

from mcp import types

from scripted_tool.adapters.offer import Reply
from scripted_tool.result import Attachment


def content_of(reply: Reply) -> list[types.ContentBlock]:
    return [types.TextContent(text=reply.text), *map(_block, reply.attachments)]


def _block(file: Attachment) -> types.ContentBlock:
    if file.is_image:
        return types.ImageContent(data=file.base64, mime_type=file.media_type)
    if file.media_type.startswith("audio/"):
        return types.AudioContent(data=file.base64, mime_type=file.media_type)
    uri = f"attachment:///{quote(file.name)}"
    return types.EmbeddedResource(
        resource=types.BlobResourceContents(uri=uri, mime_type=file.media_type, blob=file.base64)
    )
