"""From a command's words to validated parameters."""
