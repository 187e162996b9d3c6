"""The formats of `stat` and `find -printf`: printf's flags and widths, with letters that name facts about a file."""

import re
from collections.abc import Callable

from shell.text.formats import Spec, parse_count


def parse_directives(format: str, name: str, decode: Callable[[str], str]) -> list[str | Spec]:
    """Decoded text, and a `Spec` for each directive. Its `conversion` is whatever the pattern `name` matched."""
    parts: list[str | Spec] = []
    end = 0
    for found in re.finditer(rf"%([-+ #0']*)([0-9]*)(?:\.([0-9]*))?({name})", format, re.DOTALL):
        flags, width, precision, conversion = found.groups()
        spec = Spec(conversion, flags, parse_count(width), None if precision is None else parse_count(precision))
        spec.text = found[0]
        parts += decode(format[end : found.start()]), "%" if conversion == "%" else spec
        end = found.end()
    return [part for part in (*parts, decode(format[end:])) if part]
