"""What a host needs to give scripts files that outlast a run. `shell` exports these, and loads them on first use."""

from shell.fs.disk_store import DiskStore
from shell.fs.memory_store import MemoryStore
from shell.fs.overlay_store import OverlayStore
from shell.fs.store import Change, Content, Info, MemoryContent, Names, Readable, Store, StoreAccess
from shell.fs.stored import StoredFile, root_of
from shell.fs.volume import MOST_ENTRIES, Volume

__all__ = [
    "MOST_ENTRIES",
    "Change",
    "Content",
    "DiskStore",
    "Info",
    "MemoryContent",
    "MemoryStore",
    "Names",
    "OverlayStore",
    "Readable",
    "Store",
    "StoreAccess",
    "StoredFile",
    "Volume",
    "root_of",
]
