"""Archives and compression. Data expands a chunk at a time, so the deadline and the memory limit hold."""
