"""A place in a text, for the parsers that read a character at a time."""


class Cursor:
    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0

    def _take(self) -> str:
        """The next character, or "" past the end."""
        self.position += 1
        return self.text[self.position - 1 : self.position]

    def _skip(self, expected: str) -> bool:
        found = self.text.startswith(expected, self.position)
        self.position += len(expected) * found
        return found
