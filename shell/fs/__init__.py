"""The file system that scripts see. Failures are `OSError`s, as from the real one."""

from shell.fs.filesystem import HOME, FileSystem, absolute
from shell.fs.nodes import Device, Directory, File, Node, OpenMode, Symlink

__all__ = ["HOME", "Device", "Directory", "File", "FileSystem", "Node", "OpenMode", "Symlink", "absolute"]
