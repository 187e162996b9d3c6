"""What lets a run outlast its process: its journal, and the stores that keep that."""
