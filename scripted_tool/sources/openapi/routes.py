"""An API's paths, to tell when a parameter's value makes one operation's path into another's."""

from __future__ import annotations

from scripted_tool.sources.openapi.paths import PLACEHOLDER


class Routes:
    def __init__(self) -> None:
        #: By method and number of slashes: each path's fixed pieces, which have a parameter between each two.
        self._paths: dict[tuple[str, int], list[list[str]]] = {}

    def add(self, method: str, key: str) -> None:
        template = key.partition("#")[0].partition("?")[0]
        self._paths.setdefault((method, template.count("/")), []).append(_fixed_pieces(template))

    def leads_elsewhere(self, method: str, template: str, path: str) -> bool:
        """Whether `path` also fits a narrower route than `template`, as `/users/me` does beside `/users/{id}`."""
        own = _fixed_pieces(template)
        depths = range(template.count("/"), path.count("/") + 1)  # A value may hold slashes.
        fitting = (each for depth in depths for each in self._paths.get((method, depth), ()) if _fits(path, each))
        # A route is narrower if it fits this one's whatever its values are, and not the other way round.
        return any(_fits("\0".join(pieces), own) and not _fits("\0".join(own), pieces) for pieces in fitting)


def _fixed_pieces(template: str) -> list[str]:
    return PLACEHOLDER.split(template)[::2]


def _fits(path: str, pieces: list[str]) -> bool:
    if len(pieces) == 1 or not path.startswith(pieces[0]):
        return path == pieces[0]
    end = len(pieces[0])
    for piece in pieces[1:-1]:
        if (start := path.find(piece, end + 1)) < 0:
            return False
        end = start + len(piece)
    return path[end + 1 :].endswith(pieces[-1]) and len(path) > end
