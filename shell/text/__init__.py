"""Text rules that the shell and its commands share."""
