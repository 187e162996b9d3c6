"""From a command's arguments to a tool's parameters.

One parser serves calls and the check before a run. In the check some arguments are `Unknown`, and only what is
wrong whatever they turn out to be is reported.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from scripted_tool.params.caller import Caller
from scripted_tool.params.names import Names
from scripted_tool.params.request import Request
from scripted_tool.support.spelling import folded, nearest
from shell import Argument, Budget, json_size

_FIRST_KEYS = re.compile(r'\s*\{\s*"')


class Flags(Names):
    """The flags of one tool. It holds nothing of a run, so runs and threads share it."""

    def parse(self, arguments: Sequence[Argument], budget: Budget, caller: Caller | None = None) -> Request:
        """The check has no `caller`, so to it whatever comes from stdin or a file is unknown."""
        request = Request(self, budget, caller)
        if not request.read_plain(arguments):
            request.read(arguments)
        return request

    def piped_parameter(self, stdin: str, budget: Budget) -> str | None:
        """A key of a JSON object on stdin that names a parameter, or nearly does."""
        if not self.known or not _FIRST_KEYS.match(stdin):
            return None
        budget.charge(json_size(stdin))
        try:
            first, _ = json.JSONDecoder().raw_decode(stdin.lstrip())
        except (ValueError, RecursionError):
            return None
        names = set(map(folded, self.shape.properties))
        for place, key in enumerate(first):
            budget.checkpoint()
            # An object with hundreds of keys is data, and not worth searching for typos.
            if folded(key) in names or (place < 100 and nearest(key, names, cutoff=0.8)):
                return str(key)
        return None
