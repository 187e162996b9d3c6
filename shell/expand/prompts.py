"""Prompt strings, for PS4 and `${x@P}`."""

import re
from collections.abc import Callable

from shell.costs import text_size
from shell.errors import ExpansionError
from shell.expand import references, words
from shell.state.shell import State
from shell.syntax import parse_quoted
from shell.text.escapes import byte_character

_ESCAPE = re.compile(r"\\(?:([0-7]{3}|[0-7]{1,2}\Z)|D\{([^}]*)\}?|(.))", re.S)
_LIVE = re.compile(r"[\\$`]")
_FIXED = {"a": "\a", "e": "\x1b", "n": "\n", "r": "\r", "\\": "\\", '"': '"', "[": "", "]": ""}
_FIXED |= {"!": "1", "#": "1", "l": "tty", "u": "user", "v": "5.2", "V": "5.2.15"}
_TIME_FORMATS = {"d": "%a %b %d", "t": "%H:%M:%S", "T": "%I:%M:%S", "@": "%I:%M %p", "A": "%H:%M"}


def expand_prompt(state: State, prompt: str) -> str:
    """A prompt that cannot be expanded is reported, and stands as it is."""
    state.budget.step(1 + prompt.count("\\"))
    with state.budget.holding() as hold:

        def decode(escape: re.Match[str]) -> str:
            hold(text_size(text := _decoded(state, escape)))
            return text

        source = _ESCAPE.sub(decode, prompt)
    try:
        return words.expand_deeper(state, words.parse_at_run_time(state, parse_quoted, source))
    except ExpansionError as error:
        state.report(error.message)
        return source


def _decoded(state: State, escape: re.Match[str]) -> str:
    octal, time_format, letter = escape.groups()
    if octal:
        return byte_character(int(octal, 8)).strip("\0")
    if time_format is not None:
        text = _now(state, time_format or "%X")
    elif letter in _TIME_FORMATS:
        text = _now(state, _TIME_FORMATS[letter])
    elif letter in _COMPUTED:
        text = _COMPUTED[letter](state)
    else:
        return _FIXED.get(letter, escape[0])
    return _LIVE.sub(r"\\\g<0>", text)


def _now(state: State, time_format: str) -> str:
    from shell.text.times import strftime
    from shell.text.zones import zone

    return strftime(state.budget, time_format, state.clock.now(), zone(state.getenv("TZ")), libc=True)


def _directory(state: State) -> str:
    home, path = references.scalar(state, "HOME"), references.scalar(state, "PWD") or state.cwd
    return f"~{path[len(home) :]}" if home and f"{path}/".startswith(f"{home}/") else path


def _host(state: State) -> str:
    return references.scalar(state, "HOSTNAME") or ""


_COMPUTED: dict[str, Callable[[State], str]] = {
    "H": _host,
    "h": lambda state: _host(state).partition(".")[0],
    "j": lambda state: str(len(state.jobs)),
    "s": lambda state: state.extras.script_name.rpartition("/")[2],
    "W": lambda state: _directory(state).rpartition("/")[2] or "/",
    "w": _directory,
}
