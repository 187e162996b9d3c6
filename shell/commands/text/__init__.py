"""Commands that work on lines and fields."""
