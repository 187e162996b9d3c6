"""PCRE, as `grep -P` reads it, and ECMAScript, as JSON Schema does. Both are close to the native syntax."""

import re

from shell.sharing.pacing import keep_pace
from shell.text.cursor import Cursor
from shell.text.dialects.native import PatternError, Translation, escape_native

_WORD = "0-9A-Za-z_"
_BOUNDARIES = {"b": r"(?a:\b)", "B": r"(?a:\B)"}
_PCRE_SETS = {
    "d": "0-9",
    "w": _WORD,
    "s": " \t\n\v\f\r",
    "h": r" \t\xa0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000",
    "v": "\n\v\f\r\x85\u2028\u2029",
}
_ECMA_SETS = {"d": "0-9", "w": _WORD, "s": r" \t-\r\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"}
_PCRE_ATOMS = {"A": r"\A", "z": r"\Z", "Z": r"(?=\n?\Z)", "N": r"[^\n]", "G": r"\G", "K": r"\K", "X": r"\X"}
_PCRE_ATOMS["R"] = rf"(?>\r\n|[{_PCRE_SETS['v']}])"
_LINE_ATOMS = {"A": "(?m:^)", "z": "(?m:$)", "Z": "(?m:$)"}
_CONTROLS = {"a": "\a", "b": "\b", "e": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_ASCII_CLASSES = {
    "alpha": "A-Za-z",
    "alnum": "0-9A-Za-z",
    "ascii": "\0-\x7f",
    "blank": r" \t",
    "cntrl": "\0-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`\{-~",
    "space": _PCRE_SETS["s"],
    "upper": "A-Z",
    "word": _WORD,
    "xdigit": "0-9A-Fa-f",
}
_HEX = "[0-9A-Fa-f]"
_CODE_POINT = re.compile(rf"[xu]\{{({_HEX}{{1,6}})\}}|u({_HEX}{{4}})|x({_HEX}{{1,2}})")
_OCTAL = re.compile(r"o\{([0-7]{1,7})\}|([0-7]{1,3})")
_PROPERTY = re.compile(r"[pP](?:\{\^?[\w=& ]+\}|[A-Za-z])")
_REFERENCE = re.compile(r"([1-9][0-9]?)(?![0-9])|g(-?[0-9]{1,3})|[gk]\{(-?\w{1,32})\}|k[<'](\w{1,32})[>']", re.ASCII)
_INTERVAL = re.compile(r"[0-9]{1,9}(?:,[0-9]{0,9})?\}")
_NAMED_GROUP = re.compile(r"\?P?[<'](\w+)[>']")
_FLAGS = re.compile(r"\?([imsx]*)(?:-([imsx]+))?([:)])")
_COMMON_GROUP = re.compile(r"\?<?[=!]")
_PCRE_GROUP = re.compile(r"\?(?:<?[=!]|[>|]|(?=\()|P=\w+(?=\)))|\*(?:SKIP|FAIL|F|PRUNE)")
_RECURSION = re.compile(r"\?(?:R|[-+]?[0-9]{1,4}|(?:&|P>)\w+)(?=\))")
_CLASS_NAME = re.compile(r"\[:(\^?)([a-z]+):\]")


def translate(source: str, *, ecma: bool, multiline: bool = False, by_line: bool = False) -> Translation:
    """`by_line` asks for a result that keeps within lines. A few constructs cannot, and then the result says so."""
    by_line = by_line and not ecma and not re.search(r"\\[GRX]|\(\*|\(\?[R0]", source)
    translator = _Translator(source, ecma, multiline, by_line)
    return Translation(translator.translate(), by_line=by_line, recursive=translator.recursive)


class _Translator(Cursor):
    def __init__(self, text: str, ecma: bool, multiline: bool, by_line: bool) -> None:
        super().__init__(text)
        self.ecma = ecma
        self.by_line = by_line
        self.sets = _ECMA_SETS if ecma else _PCRE_SETS
        #: The flags of each open group. All but `i` are applied here, so the result holds no comment to misread.
        self.flags = [{"m"} if multiline else set[str]()]
        self.group_count = 0
        self.recursive = False

    def translate(self) -> str:
        parts = []
        while self.position < len(self.text):
            keep_pace()
            parts.append(self._read_token())
        return "".join(parts)

    def _read(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.position):
            self.position = found.end()
        return found

    def _read_until(self, closer: str) -> str:
        end = self.text.find(closer, self.position)
        end = len(self.text) if end < 0 else end
        text, self.position = self.text[self.position : end], end + len(closer)
        return text

    def _read_token(self) -> str:
        char, flags = self._take(), self.flags[-1]
        match char:
            case "\\":
                return self._read_escape()
            case "[":
                return self._within_line(self._read_class())
            case "(":
                return self._open_group()
            case ")" if len(self.flags) > 1:
                self.flags.pop()
            case "{":
                # Anything else in braces would be read as a request for fuzzy matching.
                return "{" + interval[0] if (interval := self._read(_INTERVAL)) else r"\{"
            case "." if "s" in flags and not self.by_line:
                return "(?s:.)"
            case "." if self.ecma:
                return r"[^\n\r\u2028\u2029]"
            case "^" | "$" if "m" in flags or self.by_line:
                return f"(?m:{char})"
            case "$":
                return r"\Z"
            case "#" if "x" in flags:
                self._read_until("\n")
                return ""
        return "" if char.isspace() and "x" in flags else "(?!)" if char == "\n" and self.by_line else char

    def _within_line(self, atom: str) -> str:
        """Keep an atom that matches one character from matching a newline, if that is wanted."""
        if not self.by_line:
            return atom
        if atom.startswith("[^"):
            return "[^\\n" + ("\\" if atom[2] == "-" else "") + atom[2:]
        if min(atom, default=" ") <= "\n" or atom[0:1] == "(" or "\\p" in atom.lower():
            return f"(?:(?!\\n){atom})"
        return atom

    def _open_group(self) -> str:
        if self._skip("?#"):
            self._read_until(")")
            return ""
        if found := self._read(_FLAGS):
            added, removed, end = found.groups("")
            if end == ":":
                self.flags.append(set())
            self.flags[-1] = (self.flags[-2 if end == ":" else -1] | set(added)) - set(removed)
            case = "-i" if "i" in removed else "i" if "i" in added else ""
            return f"(?{case}{end}" if case or end == ":" else ""
        self.flags.append(self.flags[-1])
        if found := self._read(_COMMON_GROUP if self.ecma else _PCRE_GROUP):
            return "(" + found[0]
        if not self.ecma and (found := self._read(_RECURSION)):
            self.recursive = True
            return "(" + found[0]
        self.group_count += 1
        if found := self._read(_NAMED_GROUP):
            return f"(?P<{found[1]}>"
        if self.text.startswith(("?", "*"), self.position):
            raise PatternError(f"unsupported group '({self.text[self.position : self.position + 2]}'")
        return "("

    def _read_escape(self) -> str:
        letter = self.text[self.position : self.position + 1]
        if found := self._read(_REFERENCE):
            name = found[found.lastindex or 0]
            if name[0] == "-" and name[1:].isdigit():
                name = str(self.group_count + 1 + int(name))
            return f"(?P={name})"
        if atom := _BOUNDARIES.get(letter) or ((not self.ecma or letter in "Az") and _PCRE_ATOMS.get(letter)):
            self.position += 1
            return _LINE_ATOMS.get(letter, atom) if self.by_line else atom
        if letter.lower() in self.sets:
            self.position += 1
            members = self.sets[letter.lower()]
            if self.by_line and letter.islower():
                return "[" + members.replace("\n", "") + "]"
            return self._within_line(f"[{'^' * letter.isupper()}{members}]")
        text = self._read_escaped_text()
        return text.replace("\n", "(?!)" if self.by_line else "\n") if letter == "Q" else self._within_line(text)

    def _read_escaped_text(self) -> str:
        """An escape that means the same in a class and outside."""
        if found := self._read(_PROPERTY):
            return "\\" + found[0]
        if found := self._read(_CODE_POINT):
            return _code_point(int(found[found.lastindex or 0], 16))
        if found := self._read(_OCTAL):
            return _code_point(int(found[1] or found[2], 8))
        letter = self._take()
        if not letter:
            raise PatternError("\\ at end of pattern")
        if letter == "c" and (control := self._take()):
            return _code_point(ord(control.upper()[0]) ^ 64)
        if letter in "QE" and not self.ecma:
            return escape_native(self._read_until("\\E")) if letter == "Q" else ""
        if letter not in _CONTROLS and letter.isascii() and letter.isalnum():
            raise PatternError(f"unrecognized escape '\\{letter}'")
        return escape_native(_CONTROLS.get(letter, letter))

    def _read_class(self) -> str:
        negated = self._skip("^")
        members: list[str] = []
        # A native class cannot hold the complement of a set, as in `[\S ]`, so those become alternatives.
        complements: list[str] = []
        while not ((members or complements or self.ecma) and self._skip("]")):
            chosen, complemented = self._read_class_set()
            if not chosen:
                members.append(self._read_class_member())
            elif complemented:
                complements.append(f"[^{chosen}]")
            else:
                members.append(chosen + r"\-" * self._skip("-"))
        listed = "".join(members)
        if listed and not complements:
            return f"[{'^' * negated}{listed}]"
        either = "|".join([*complements, f"[{listed}]"] if listed else complements) or "(?!)"
        return f"(?:(?!{either})(?s:.))" if negated else f"(?>{either})"

    def _read_class_set(self) -> tuple[str, bool]:
        if not self.ecma and (found := self._read(_CLASS_NAME)):
            if found[2] not in _ASCII_CLASSES:
                raise PatternError("unknown POSIX class name")
            return _ASCII_CLASSES[found[2]], bool(found[1])
        letter = self.text[self.position + 1 : self.position + 2]
        if letter.lower() in self.sets and self._skip(f"\\{letter}"):
            return self.sets[letter.lower()], letter.isupper()
        return "", False

    def _read_class_member(self) -> str:
        char = self._take()
        if not char:
            raise PatternError("missing terminating ] for character class")
        if char == "\\":
            return self._read_escaped_text()
        return char if char == "-" else escape_native(char)


def _code_point(code: int) -> str:
    if code > 0x10FFFF:
        raise PatternError("character code point value is too large")
    return escape_native(chr(code))
