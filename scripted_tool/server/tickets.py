"""What a client sends back with its answers, so that any worker finds the run.

It needs no seal, and so no key that workers share. The run is found only under its owner's name, and an answer only by
a pending call's id, which is salted. Sent twice, it answers calls that have been answered, and that changes nothing.
"""

from __future__ import annotations

from hashlib import sha256
from typing import Self

from pydantic import BaseModel, Field

from scripted_tool.server.forms import Asked


class Ticket(BaseModel):
    run_id: str
    #: Of the script.
    digest: str
    #: The name of a client that has no other way to show who it is.
    anonymous: str | None = None
    forms: list[Asked] = Field(min_length=1)

    @classmethod
    def read(cls, text: str) -> Self:
        """Raises `ValueError`."""
        ticket = cls.model_validate_json(text)
        if not all(ticket.forms):
            raise ValueError("a form asks nothing")
        return ticket


def digest_of(script: str) -> str:
    return sha256(script.encode("utf-8", "surrogatepass")).hexdigest()[:16]
