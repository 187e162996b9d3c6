"""`Workspace`: what lasts from one run to the next."""

from __future__ import annotations

import builtins
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from posixpath import dirname, join
from typing import TYPE_CHECKING

from scripted_tool.durable.journal import Journal
from scripted_tool.workspace.journalled import JournalledStore
from scripted_tool.workspace.mounts import HostPath, HostPaths, Mount, checked_mounts, closed_folders
from scripted_tool.workspace.results import RESULTS, RESULTS_QUOTA, RecentResults
from scripted_tool.workspace.runlog import MAX_LOG_SIZE
from scripted_tool.workspace.storage import Storage, checked_id
from scripted_tool.workspace.tape import Tape
from shell import (
    CAN_CONFINE_PATHS,
    HOME,
    Abort,
    Budget,
    Directory,
    DiskStore,
    FileSystem,
    Limits,
    MemoryStore,
    Store,
    Volume,
    random_id,
    root_of,
)

_MEMORY_QUOTA = 256 * 1024**2
_DISK_QUOTA = 1024**3
_NO_LIMITS = Limits(timeout=float("inf"), max_memory=2**62)


class Workspace:
    """A home directory that lasts, for `execute(script, workspace=...)`. Safe to share between runs and threads.

    The methods take paths as a script would write them, reach no more than a script can, and raise `OSError`.

    Args:
        files: Text or bytes by path. A file that is already there is left as it is.
        storage: A folder of the host. The home is then plain files in `storage/id/home`, and not in memory.
        id: Names the workspace within `storage`. It is random unless given.
        mounts: Host files and folders that scripts may change, shown in /mnt. It may also map the path that a
            script sees to the host's.
        assets: The same, read-only, shown in /assets.
        quota: The most bytes in the home, and that one run adds to a mount: 256 MB in memory, or 1 GB on disk.
        results_quota: The most bytes of recent results that this object keeps at /results. 0 keeps none.
        max_log_size: The most bytes in each run's log.
        max_logs: If given, a run removes all but this many of the newest logs.

    >>> from scripted_tool import ScriptedTool
    >>> workspace = Workspace({"todo.txt": "milk\\n"})
    >>> result = ScriptedTool.builder("notes").build().execute("echo bread >> todo.txt", workspace=workspace)
    >>> workspace.read("todo.txt")
    'milk\\nbread\\n'
    """

    #: If not, each attempt of a run starts with an empty home, which its replay fills again.
    _home_lasts = True

    def __init__(
        self,
        files: Mapping[str, str | bytes] | None = None,
        *,
        storage: HostPath | None = None,
        id: str | None = None,
        mounts: HostPaths = None,
        assets: HostPaths = None,
        quota: int | None = None,
        results_quota: int = RESULTS_QUOTA,
        max_log_size: int = MAX_LOG_SIZE,
        max_logs: int | None = None,
    ) -> None:
        if files is not None and not isinstance(files, Mapping):
            raise TypeError(
                "files maps each path to its text or bytes; for a folder of the host, use storage= or mounts="
            )
        sizes = {"quota": 0 if quota is None else quota, "results_quota": results_quota, "max_log_size": max_log_size}
        for name, size in sizes.items():
            if type(size) is not int or size < 0:
                raise ValueError(f"{name} must be a whole number of bytes, such as 10 * 1024**2, not {size!r}")
        if max_logs is not None and (type(max_logs) is not int or max_logs < 1):
            raise ValueError(f"max_logs must be 1 or more, or None to keep every log, not {max_logs!r}")
        self._max_log_size, self._max_logs = max_log_size, max_logs
        self._id = random_id() if id is None else checked_id(id)
        self._quota = (_MEMORY_QUOTA if storage is None else _DISK_QUOTA) if quota is None else quota
        if not CAN_CONFINE_PATHS and (storage is not None or mounts or assets):
            raise ValueError(
                "storage, mounts and assets are not supported on Windows, where a script could not be kept within"
                " a folder; use a workspace in memory, or run the host in WSL"
            )
        self._storage = None if storage is None else Storage(storage, self._id)
        self._mounts = checked_mounts(mounts, assets, self._storage.root if self._storage else None)
        self._memory = MemoryStore()
        is_taken = any(f"{mount.path}/".startswith(f"{RESULTS}/") for mount in self._mounts)
        self._results = RecentResults(0 if is_taken else results_quota)
        if self._storage is not None:
            self._storage.prepare()
        for path, content in (files or {}).items():
            if not self.exists(path):
                self.write(path, content)

    @property
    def id(self) -> str:
        """As given, or a random one."""
        return self._id

    @property
    def quota(self) -> int:
        """The most bytes in the home, and the most that one run adds to a mount."""
        return self._quota

    @property
    def mounts(self) -> tuple[Mount, ...]:
        """The mounts and the assets."""
        return self._mounts

    def read(self, path: str) -> str:
        """A file's text, as UTF-8."""
        return self.read_bytes(path).decode()

    def read_bytes(self, path: str) -> bytes:
        """A file's bytes."""
        with self._files(path) as (fs, full), fs.open(full) as stream:
            return stream.read_all(fs.budget).encode("utf-8", "surrogateescape")

    def write(self, path: str, content: str | bytes) -> None:
        """Replace a file whole, making the folders above it."""
        if not isinstance(content, str | bytes | bytearray):
            raise TypeError(f"the content of {path} must be text or bytes, not {type(content).__name__}")
        data = content.encode("utf-8", "surrogateescape") if isinstance(content, str) else content
        with self._files(path) as (fs, full):
            fs.make_directories(dirname(full))
            if fs.stat(full if fs.find(full) else dirname(fs.real_path(full))).device is None:
                raise PermissionError(f"{path} is outside the home and the mounts, and would not last")
            with fs.open(full, "w") as stream:
                stream.write(data.decode("utf-8", "surrogateescape"))

    def exists(self, path: str) -> bool:
        """Whether a file, a folder or a link has this path."""
        with self._files(path) as (fs, full):
            return fs.find(full, follow=False) is not None

    def list(self, path: str = "") -> builtins.list[str]:
        """The sorted paths of all the files in a folder and below it. Links are listed, and not followed."""
        found: builtins.list[str] = []
        folders = [_untilded(path)]
        with self._files(path) as (fs, _):
            while folders:
                folder = folders.pop()
                for name in fs.names(join(HOME, folder)):
                    is_folder = isinstance(fs.find(join(HOME, folder, name), follow=False), Directory)
                    (folders if is_folder else found).append(join(folder, name))
        return sorted(found)

    def remove(self, path: str) -> None:
        """Remove a file, a link or an empty folder."""
        with self._files(path) as (fs, full):
            fs.remove(full)

    def logs(self) -> builtins.list[Path]:
        """The log of each run, oldest first, named by its execution id. A workspace in memory has none."""
        return sorted(self._storage.logs.glob("*.jsonl")) if self._storage else []

    def notes(self) -> builtins.list[str]:
        """What the prompt says of it. It names no id and no host path, so prompt caches hold between users."""
        notes = [
            f"Files in the starting directory ({HOME}, up to {_amount(self._quota)}) last between calls: "
            "save a large result once and query it later. Variables and /tmp do not last."
            if self._home_lasts
            else "Nothing lasts between calls: no variables, and no files but the mounted ones."
        ]
        if self._results.quota:
            notes[0] += f" Recent tool results are in files listed in {RESULTS}/index."
        for label, writable in (("Mounted read-write", True), ("Mounted read-only", False)):
            if paths := [each.path + "/" * each.host.is_dir() for each in self._mounts if each.writable == writable]:
                notes.append(f"{label}: {', '.join(paths)}")
        return notes

    def __repr__(self) -> str:
        return f"<Workspace {self._id!r} in {self._storage.folder if self._storage else 'memory'}>"

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            methods = "read(path), read_bytes(path), write(path, content), exists(path), list() and remove(path)"
            raise AttributeError(f"a Workspace has no {name!r}; for its files there are {methods}")

    def _attach(self, fs: FileSystem, opened: ExitStack, journal: Journal | None = None) -> None:
        may_change = journal is None or not journal.is_frozen
        tape = None if journal is None else Tape(journal)
        for mount in (None, *self._mounts):
            path = HOME if mount is None else mount.path
            with _named(path):
                store: Store = self._memory if self._home_lasts else MemoryStore()
                if mount is not None:
                    store = DiskStore(str(mount.host))
                elif self._storage is not None and (may_change or self._storage.home.exists()):
                    store = self._storage.open_home()
                writable = mount is None or mount.writable
                lasts = mount is not None or self._home_lasts
                access = store if tape is None or not lasts else JournalledStore(store, path, tape, fs.budget)
                volume = Volume(access, fs.budget, self._quota if writable else None)
                opened.callback(volume.close)
                if writable and may_change:
                    store.recover()
                fs.attach(path, root_of(volume))
        for folder in closed_folders(self._mounts):
            fs.stat(folder).set_mode(0o555)

    @contextmanager
    def _files(self, path: str) -> Iterator[tuple[FileSystem, str]]:
        fs = FileSystem(Budget(_NO_LIMITS))
        if self._storage is not None:
            self._storage.prepare()
        with ExitStack() as opened:
            self._attach(fs, opened)
            try:
                with _named(os.fspath(path)):
                    yield fs, join(HOME, _untilded(path))
            except Abort as error:
                raise OSError(error.message) from None


def require_workspace(given: object) -> None:
    if not isinstance(given, Workspace):
        kind = type(given).__name__
        raise TypeError(f"workspace must be a Workspace, such as Workspace(storage=DIR, id=ID), not {kind}")


@contextmanager
def _named(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno is not None:
            error.filename = path
        raise


def _untilded(path: str) -> str:
    path = os.fspath(path)
    return HOME + path[1:] if f"{path}/".startswith("~/") else path


def _amount(size: int) -> str:
    return f"{size // 1024**2:,} MB" if size >= 1024**2 else f"{size:,} bytes"
