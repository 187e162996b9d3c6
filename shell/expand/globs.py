"""Pathname expansion."""

import re
from collections.abc import Iterator

from shell.costs import STRING_COST, text_size, texts_size
from shell.errors import ExpansionError
from shell.expand.locales import characters
from shell.fs import Directory
from shell.lazy_patterns import lazy_pattern
from shell.state.shell import State
from shell.text.wildcards import has_wildcards, unescape, wildcard

#: Only a dot written first, or first in an opening group, matches the dot of a hidden name.
_LEADING_DOT = lazy_pattern(r"(?:[?*]\([^()]*\))*(?:[?*+@]\((?:[^()]*\|)?)*\\?\.")
_PLAIN_DIRECTORIES = lazy_pattern(r"^(?:[^*?\[(\\]*/)?")
#: One pattern of GLOBIGNORE, where a colon within brackets does not end it.
_IGNORED = lazy_pattern(r"(?>\\.|\[(?>\[:\w*:\]|[^\[\]])*+\]|[^:])++", re.S)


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
        state.budget.charge(STRING_COST * str(ignored).count(":"))
        for unwanted in [".", "..", *_IGNORED.findall(str(ignored))]:
            paths = _without(state, paths, unwanted, extended)
    if paths:
        return paths
    if "failglob" in options:
        raise ExpansionError(f"no match: {text}")
    return [] if "nullglob" in options else [text]


def _without(state: State, paths: list[str], unwanted: str, extended: bool) -> list[str]:
    """Only a final `*` matches a slash."""
    state.budget.step(1 + len(paths) // 16)
    test = wildcard(unwanted, ignore_case="nocaseglob" in state.options, extended=extended)
    count = unwanted.count("/") + 1

    def is_unwanted(components: list[str]) -> bool:
        fits = len(components) == count or (len(components) > count and unwanted.endswith("*"))
        return fits and test.matches(state.budget, "/".join(components[:count]))

    return [path for path in paths if not is_unwanted(path.split("/"))]


def _components(pattern: str) -> list[str]:
    """`**/**` is `**`, and after a wildcard `//` is `/`."""
    components: list[str] = []
    after_wildcard = False
    for component in pattern.split("/"):
        if components and ((after_wildcard and not components[-1]) or components[-1] == component == "**"):
            components.pop()
        components.append(component)
        after_wildcard = after_wildcard or has_wildcards(component)
    return components


def _matching_paths(state: State, pattern: str, extended: bool) -> list[str]:
    # Listing the plain directories at the start shows whether they exist, so they need no look of their own.
    head = "" if "**" in pattern else _PLAIN_DIRECTORIES.findall(pattern)[0]
    *parents, last = _components(pattern[len(head) :])
    prefixes = [head]
    with state.budget.holding() as hold:
        for component in parents:
            if component == "**" and "globstar" in state.options:
                below = (path for prefix in prefixes for path in _descendants(state, prefix))
                # `**/` lists a link to a directory, but `**/x` does not look inside it.
                directories = [f"{path}/" for path in below if _is_directory(state, path, follow=not last)]
                prefixes = list(dict.fromkeys(prefixes + directories))
            else:
                paths = (path for prefix in prefixes for path in _entries(state, prefix, component, extended))
                prefixes = [f"{path}/" for path in paths if _is_directory(state, f"{path}/")]
            hold(texts_size(prefixes))
            if not prefixes:
                return []
        if last == "**" and "globstar" in state.options:
            found = [prefix[:-1] for prefix in prefixes] if any(map(has_wildcards, parents)) else prefixes.copy()
            found += [path for prefix in prefixes for path in _descendants(state, prefix)]
        else:
            found = [path for prefix in prefixes for path in _entries(state, prefix, last, extended)]
    return sorted(set(filter(None, found)))


def _is_directory(state: State, path: str, *, follow: bool = True) -> bool:
    return isinstance(state.fs.find(state.path(path), follow=follow), Directory)


def _names(state: State, prefix: str, with_hidden: bool) -> list[str]:
    try:
        names = state.fs.names(state.path(prefix or "."))
    except OSError:
        return []
    state.budget.charge(len(names) * text_size(prefix))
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
    test = wildcard(characters(state, component), ignore_case="nocaseglob" in state.options, extended=extended)
    return [prefix + name for name in names if test.matches(state.budget, characters(state, name))]


def _descendants(state: State, prefix: str) -> Iterator[str]:
    pending = [prefix]
    while pending:
        directory = pending.pop()
        for name in _names(state, directory, with_hidden=False):
            yield (path := directory + name)
            if _is_directory(state, path, follow=False):
                pending.append(f"{path}/")
