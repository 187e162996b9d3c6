"""A response as a command's output, with the host's credentials hidden."""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Collection
from contextlib import suppress

import httpx

from scripted_tool.run.redacted import REDACTED
from scripted_tool.sources.openapi import media
from scripted_tool.sources.redaction import Secret, redact
from scripted_tool.support.json_data import compact_json

_ERROR_BODY_LENGTH = 2000


def status_line(response: httpx.Response) -> str:
    return f"HTTP {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}".rstrip()


class Reply:
    def __init__(self, response: httpx.Response, content: bytes, secrets: Collection[Secret], is_file: bool) -> None:
        self._response = response
        self._secrets = secrets
        self._media_type = media.bare(response.headers.get("content-type", ""))
        self._is_file = is_file or response.headers.get("content-disposition", "").lower().startswith("attachment")
        if not self._is_file and media.is_text(self._media_type) and response.charset_encoding:
            with suppress(LookupError, ValueError):
                content = content.decode(response.charset_encoding).encode()
        # Some APIs quote the request back, above all in errors.
        if secrets:
            content = self.hidden(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        self._content = content

    def hidden(self, text: str) -> str:
        return redact(text, self._secrets, REDACTED)

    def output(self) -> str | bytes | None:
        """Bytes are printed exactly, and a string as a line."""
        if not self._content or self._response.is_redirect:
            return self.hidden(self._response.headers.get("location", "")) or None
        if self._is_file or (text := self._text()) is None:
            return self._content
        if (line := self._json(text)) is not None:
            return str(json.loads(line)) if line.startswith('"') else line
        is_one_value = self._media_type in ("", "text/plain") and text.isprintable()
        return text if is_one_value else self._content

    def whole(self, *, cut: bool = False) -> str:
        """`{status, headers, body}`, as JSON. With `cut`, a long body is only its start."""
        headers = {name: self.hidden(value) for name, value in self._response.headers.items()}
        headers |= {"set-cookie": REDACTED} if "set-cookie" in headers else {}
        head = compact_json({"status": self._response.status_code, "headers": headers})[:-1]
        text = self.excerpt() if cut and len(self._content) > _ERROR_BODY_LENGTH else self._text()
        if text is None:
            return f'{head},"body":"{b64encode(self._content).decode()}","encoding":"base64"}}'
        return f'{head},"body":{self._json(text) or compact_json(text or None)}}}'

    def excerpt(self) -> str:
        """The start of the body, for an error message."""
        text = self._content.decode(errors="replace")
        text = self._json(text) or text.strip()
        cut = f"… ({len(text) - _ERROR_BODY_LENGTH:,} more characters)" if len(text) > _ERROR_BODY_LENGTH else ""
        return text[:_ERROR_BODY_LENGTH] + cut

    def _text(self) -> str | None:
        try:
            return self._content.decode()
        except UnicodeDecodeError:
            return None

    def _json(self, text: str) -> str | None:
        """One line, if it is JSON."""
        if not media.is_json(self._media_type):
            return None
        text = text.removeprefix("\ufeff")
        try:
            json.loads(text, parse_int=len, parse_float=len, object_pairs_hook=len)
        except (ValueError, RecursionError):
            return None
        # A JSON string holds no raw newline, so this changes no value, and `19.90` stays `19.90`.
        return "".join(line.strip(" \t\r") for line in text.split("\n"))
