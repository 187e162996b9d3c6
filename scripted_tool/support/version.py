"""Here, and not read from the package's metadata, which a bare checkout lacks."""

VERSION = "0.1.0"
