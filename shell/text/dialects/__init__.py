"""Turns each dialect of regular expression into the syntax of the `regex` package."""
