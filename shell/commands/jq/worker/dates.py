"""libjq leaves times to the C library. Where that is not glibc, `time.jq` takes those that could differ.

Among them is every local time: `tzdata`'s files leave out the oldest form of their tables, so a C library that knows
no other would keep UTC without a word.
"""

from typing import Final

from shell.platform.host import has_glibc

from .preamble import code_of

_NAMES: Final = ("strftime", "localtime", "strptime")
#: A call whose format is spelled out, with only conversions that mean the same everywhere.
_PORTABLE_CALL: Final = (
    r'strftime\("(?:[^"\\%]|%[aAbBdDeFGHIjmMpRSTuUVwWyY])*"\)'
    r'|strptime\("(?:[^"\\%]|%[bBdHmMSTyY])*"\)'
)
#: What `time.jq` expects. The zone comes by the attribute that `get_search_list` reads.
_SETTING: Final = (
    "{zone: get_search_list} as $__settings | null as $__time | "
    r'def __stop(reason; $what): "jq: error: \($what) is not supported on this host\n" | halt_error;'
)


def needs_time_functions(text: str) -> bool:
    if not _formats_time(text) or has_glibc():
        return False
    import re

    return _formats_time(re.sub(_PORTABLE_CALL, "", text))


def time_functions() -> str:
    return _SETTING + code_of("time.jq")


def _formats_time(text: str) -> bool:
    return "time" in text and any(name in text for name in _NAMES)
