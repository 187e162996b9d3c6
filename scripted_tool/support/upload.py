"""A file that a script gives to a binary flag."""

from __future__ import annotations

import posixpath
from functools import cache, cached_property
from typing import Any

from scripted_tool.support.media import UNKNOWN_TYPE

_OFFICE = "application/vnd.openxmlformats-officedocument"
#: Common types that Python's own table lacks, or has only in some versions.
_MEDIA_TYPES = {
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".gz": "application/gzip",
    ".js": "text/javascript",
    ".jsonl": "application/jsonl",
    ".md": "text/markdown",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
    ".webp": "image/webp",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    ".xml": "application/xml",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
}


class Upload(bytes):
    """A file's bytes, with its `name` and `media_type`: `Upload(b"a,b", "rows.csv").media_type` is `"text/csv"`."""

    #: Without any directory.
    name: str
    #: By the name's extension unless it is given, and otherwise `application/octet-stream`.
    media_type: str

    def __new__(cls, data: bytes, name: str = "", media_type: str | None = None) -> Upload:
        upload = super().__new__(cls, data)
        upload.name = name
        upload.media_type = media_type or _media_types().get(posixpath.splitext(name)[1].lower(), UNKNOWN_TYPE)
        return upload

    @cached_property
    def sha256(self) -> str:
        """The digest of the bytes, in hexadecimal."""
        import hashlib

        return hashlib.sha256(self).hexdigest()

    def summary(self) -> dict[str, Any]:
        """What records and messages show in place of the bytes."""
        return {"name": self.name, "media_type": self.media_type, "size": len(self), "sha256": self.sha256}

    def __repr__(self) -> str:
        return f"<Upload {self.name!r}, {self.media_type}, {len(self):,} bytes, sha256 {self.sha256}>"

    __str__ = __repr__

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: object) -> Any:
        from pydantic_core import core_schema

        def validate(value: object) -> Upload:
            if not isinstance(value, Upload):
                raise ValueError("a file is needed")
            return value

        return core_schema.no_info_plain_validator_function(
            validate, json_schema_input_schema=core_schema.bytes_schema()
        )


@cache
def _media_types() -> dict[str, str]:
    import mimetypes

    # An instance has Python's own table alone. The module's functions add the host's /etc/mime.types.
    return mimetypes.MimeTypes().types_map[True] | _MEDIA_TYPES
