"""Files that outlast a run: a home directory in memory or on disk, and chosen files of the host."""

from scripted_tool.workspace.workspace import Workspace

__all__ = ["Workspace"]
