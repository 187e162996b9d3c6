"""From syntax tree to closures."""
