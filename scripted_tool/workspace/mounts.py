"""The host's files and folders that a workspace shows, and where."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path, PurePosixPath
from typing import TypeAlias

from shell import HOME

HostPath: TypeAlias = str | os.PathLike[str]
#: One host path, several, or the host path for each path that a script sees.
HostPaths: TypeAlias = HostPath | Iterable[HostPath] | Mapping[str, HostPath] | None

_SHELLS_OWN = (HOME, "/bin", "/dev", "/usr")


@dataclass(frozen=True, slots=True)
class Mount:
    #: As a script sees it.
    path: str
    #: Without links.
    host: Path
    writable: bool


def checked_mounts(mounts: HostPaths, assets: HostPaths, storage: Path | None) -> tuple[Mount, ...]:
    found = (*_read(mounts, "/mnt", writable=True), *_read(assets, "/assets", writable=False))
    for one, other in combinations(found, 2):
        if _overlap(one.path, other.path):
            raise ValueError(
                f"{one.host} at {one.path} and {other.host} at {other.path} are in each other's way;"
                " give each its own path with a mapping"
            )
        # Or an asset could be written through the mount, and `mv` could move a file onto itself.
        if (one.writable or other.writable) and _overlap_on_disk(one.host, other.host):
            raise ValueError(f"{one.host} and {other.host} overlap, and one of them is writable; show only one")
    for mount in found:
        if storage is not None and _overlap_on_disk(mount.host, storage):
            raise ValueError(f"{mount.host} overlaps the storage {storage}, which holds other workspaces and the logs")
    return found


def closed_folders(mounts: Iterable[Mount]) -> set[str]:
    """Those that exist only to hold mounts. A file written to one would look saved, and be gone after the run."""
    above, kept_open = set[str](), {"/", "/home", "/tmp"}
    for mount in mounts:
        above.update(map(str, PurePosixPath(mount.path).parents))
        if mount.writable and mount.host.is_file():  # `sed -i` writes beside a file, and then renames.
            kept_open.add(os.path.dirname(mount.path))
    return above - kept_open


def _read(given: HostPaths, parent: str, *, writable: bool) -> list[Mount]:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        hosts = [given] if isinstance(given, str | os.PathLike) else given or ()
        pairs = [(default_name(host), host) for host in hosts]
    return [Mount(_script_path(parent, os.fspath(path)), _host_path(host, path), writable) for path, host in pairs]


def default_name(host: HostPath) -> str:
    if not isinstance(host, str | os.PathLike):
        raise TypeError(f"expected a path, not {host!r}; to choose where it is shown, write {{'/data': HOST_PATH}}")
    if not os.fspath(host):
        raise ValueError("the path of a mount or an asset is empty")
    return Path(os.path.abspath(host)).name.replace(",", "_")


def _host_path(given: HostPath, shown_at: str) -> Path:
    name = default_name(given)
    path = Path(os.path.realpath(os.path.expanduser(given)))
    if not path.exists():
        is_swapped = shown_at != name and os.path.exists(shown_at)
        raise ValueError(f"{given} does not exist" + "; the script's path comes first, then the host's" * is_swapped)
    if not (path.is_dir() or path.is_file()):
        raise ValueError(f"{given} is neither a file nor a folder")
    return path


def _script_path(parent: str, given: str) -> str:
    path = "/" + "/".join(PurePosixPath(parent, given).parts[1:])
    if not given or ".." in path.split("/") or not path.isprintable():
        raise ValueError(f"{given!r} cannot be the path of a mount")
    if "," in path:
        raise ValueError(f"{given!r} cannot be the path of a mount: code tools get these in a comma-separated list")
    if path == "/tmp" or any(_overlap(path, taken) for taken in _SHELLS_OWN):
        raise ValueError(f"{path} is the shell's own; choose a path such as {parent}/data")
    return path


def _overlap(one: HostPath, other: HostPath) -> bool:
    return Path(one).is_relative_to(other) or Path(other).is_relative_to(one)


def _overlap_on_disk(one: Path, other: Path) -> bool:
    return _overlap(one, other) or _is_within(one, other) or _is_within(other, one)


def _is_within(inner: Path, outer: Path) -> bool:
    """Under any spelling: a disk may ignore letter case."""
    return os.path.exists(outer) and any(map(outer.samefile, filter(os.path.exists, (inner, *inner.parents))))
