"""What kind of file some bytes are, by their content first and their label second."""

from shell import media_type

UNKNOWN_TYPE = "application/octet-stream"
#: The images that every provider's models take.
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
#: Many formats look like these, so a label knows better.
_VAGUE_TYPES = (UNKNOWN_TYPE, "application/zip", "application/json", "inode/x-empty")
_EXTENSIONS = {"image/webp": ".webp", "audio/wav": ".wav", "audio/ogg": ".ogg", "application/gzip": ".gz"}


def true_type(data: bytes, label: str | None) -> str:
    """A provider refuses a whole request for one image of the wrong type, so no label makes an image."""
    found = media_type(data)
    is_vague = found in _VAGUE_TYPES or found.startswith(("text/", "audio/"))
    return label if is_vague and label and label not in (UNKNOWN_TYPE, *IMAGE_TYPES) else found


def extension_for(kind: str) -> str:
    import mimetypes

    return _EXTENSIONS.get(kind) or next(iter(mimetypes.MimeTypes().types_map_inv[True].get(kind, ())), ".bin")
