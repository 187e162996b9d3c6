"""One run: its state, the check, a tool as a command, and the path that every call takes."""
