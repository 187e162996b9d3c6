"""Commands that work on files, directories and their names."""
