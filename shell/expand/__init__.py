"""From words to fields: braces, parameters, arithmetic, splitting and globs."""
