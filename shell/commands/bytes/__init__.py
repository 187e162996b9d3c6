"""Commands that work on bytes: dumps, digests and encodings."""
