"""The files that a document is made of. They all lie within its folder, or at its origin."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx

from scripted_tool.sources.documents import DocumentError
from scripted_tool.sources.openapi.credentials import Credentials
from scripted_tool.sources.openapi.parsing import MAX_DOCUMENT_SIZE, Warn, parse
from scripted_tool.sources.openapi.transport import Redirects, origin, read_within, shown
from scripted_tool.sources.source import wait_for

_FETCH_TIMEOUT = 30
_MOST_FILES = 10_000


class Files:
    """`first` is the path or the URL of the first file. It is empty for a document given as a dict."""

    def __init__(self, first: Path | str = "", credentials: Credentials | None = None) -> None:
        self._first = first
        self.address = Path(os.path.abspath(first)).as_uri() if isinstance(first, Path) else first
        self._credentials = credentials or Credentials()
        self._room, self._count = MAX_DOCUMENT_SIZE, 0

    def first(self, warn: Warn) -> Any:
        if isinstance(self._first, Path):
            return self._parsed(self._first.read_bytes(), warn)
        # With no credentials to lose, it may be anywhere, as behind a link to the latest release.
        content, self.address = wait_for(self._fetch(self.address, Redirects(() if self._credentials else "*")))
        return self._parsed(content, warn)

    def other(self, address: str, warn: Warn) -> Any:
        if not self.address:
            raise DocumentError("is another file; load the document from its file or URL")
        try:
            if self.address.startswith("file:"):
                return self._parsed(self._read(address), warn)
            if origin(address) != origin(self.address):
                raise DocumentError("is outside the document's origin")
            return self._parsed(wait_for(self._fetch(address, Redirects(())))[0], warn)
        except OSError as error:
            raise DocumentError(f"cannot be read: {error.strerror or error}") from None

    def _read(self, address: str) -> bytes:
        folder, path = _path(self.address).parent, _path(address)
        if not address.startswith("file:///") or not Path(os.path.realpath(path)).is_relative_to(folder.resolve()):
            raise DocumentError("is outside the document's folder")
        if not path.is_file():
            raise DocumentError("is not a file")
        with path.open("rb") as file:
            return file.read(self._room + 1)

    def _parsed(self, content: bytes | None, warn: Warn) -> Any:
        self._count += 1
        if content is None or len(content) > self._room or self._count > _MOST_FILES:
            self._room = 0
            raise DocumentError(f"larger than {MAX_DOCUMENT_SIZE:,} bytes or {_MOST_FILES:,} files in all")
        self._room -= len(content)
        return parse(content, warn)

    async def _fetch(self, url: str, redirects: Redirects) -> tuple[bytes | None, str]:
        """The content, and where it was found."""
        try:
            async with httpx.AsyncClient(timeout=_FETCH_TIMEOUT) as client:
                response = await redirects.send(client, httpx.Request("GET", url), self._credentials)
                content = await read_within(response, self._room)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ConnectionError(f"cannot fetch {shown(url)}: {type(error).__name__}: {error}") from error
        if not response.is_success:
            raise ConnectionError(f"cannot fetch {shown(url)}: HTTP {response.status_code}")
        return content, str(response.url)


def _path(address: str) -> Path:
    return Path(url2pathname(urlsplit(address).path).replace("\0", ""))
