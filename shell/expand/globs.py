"""Pathname expansion."""

import re
from collections.abc import Iterator

from shell.errors import ExpansionError
from shell.fs import Directory
from shell.state.shell import State
from shell.text.wildcards import has_wildcards, unescape, wildcard

#: Only a dot written first, or first in an opening group, matches the dot of a hidden name.
_LEADING_DOT = re.compile(r"(?:[?*+@]\((?:[^()]*\|)?)*\\?\.")


def expand_glob(state: State, pattern: str, text: str, extended: bool = False) -> list[str]:
    """The paths that match `pattern`, or what the options say to give in place of `text` when none does."""
    options = state.options
    if "noglob" in options or not has_wildcards(pattern):
        return [text]
    extended = extended or "extglob" in options
    if not extended and not has_wildcards(pattern.replace("(", "\\(")):
        return [text]
    paths = _matching_paths(state, pattern, extended)
    if ignored := state.variables.values.get("GLOBIGNORE"):
        for unwanted in str(ignored).split(":"):
            test, depth = wildcard(unwanted, extended=extended), unwanted.count("/")
            paths = [path for path in paths if path.count("/") != depth or not test.matches(state.budget, path)]
    if paths:
        return paths
    if "failglob" in options:
        raise ExpansionError(f"no match: {text}")
    return [] if "nullglob" in options else [text]


def _matching_paths(state: State, pattern: str, extended: bool) -> list[str]:
    *parents, last = pattern.split("/")
    prefixes = [""]
    with state.budget.holding() as hold:
        for component in parents:
            if component == "**" and "globstar" in state.options:
                below = [path for prefix in prefixes for path in _descendants(state, prefix)]
                prefixes = list(
                    dict.fromkeys([*prefixes, *(f"{path}/" for path in below if _is_directory(state, path))])
                )
            else:
                paths = (path for prefix in prefixes for path in _entries(state, prefix, component, extended))
                prefixes = [f"{path}/" for path in paths if _is_directory(state, f"{path}/")]
            hold(sum(map(len, prefixes)) + 64 * len(prefixes))
            if not prefixes:
                return []
        if last == "**" and "globstar" in state.options:
            found = [*prefixes, *(path for prefix in prefixes for path in _descendants(state, prefix))]
        else:
            found = [path for prefix in prefixes for path in _entries(state, prefix, last, extended)]
    return sorted(set(filter(None, found)))


def _is_directory(state: State, path: str) -> bool:
    return isinstance(state.fs.find(state.path(path)), Directory)


def _names(state: State, prefix: str, with_hidden: bool) -> list[str]:
    try:
        names = state.fs.names(state.path(prefix or "."))
    except OSError:
        return []
    state.budget.charge(len(names) * (64 + len(prefix)))
    state.budget.step(1 + len(names) // 16)
    if with_hidden and "globskipdots" not in state.options:
        return [".", "..", *names]
    if with_hidden or "dotglob" in state.options or state.variables.values.get("GLOBIGNORE"):
        return names
    return [name for name in names if name[0] != "."]


def _entries(state: State, prefix: str, component: str, extended: bool) -> list[str]:
    if not has_wildcards(component):
        path = prefix + unescape(component)
        return [path] if not component or state.fs.find(state.path(path), follow=False) else []
    names = _names(state, prefix, with_hidden=_LEADING_DOT.match(component) is not None)
    if not names:
        return []
    test = wildcard(component, ignore_case="nocaseglob" in state.options, extended=extended)
    return [prefix + name for name in names if test.matches(state.budget, name)]


def _descendants(state: State, prefix: str) -> Iterator[str]:
    pending = [prefix]
    while pending:
        directory = pending.pop()
        for name in _names(state, directory, with_hidden=False):
            yield (path := directory + name)
            if isinstance(state.fs.find(state.path(path), follow=False), Directory):
                pending.append(f"{path}/")
