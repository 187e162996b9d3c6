"""One path for Linux, with glibc or musl, and macOS."""
