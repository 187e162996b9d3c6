"""A filter that is answered without a worker cannot be told from one that libjq runs."""

import random
import shlex

from shell import Shell
from shell.commands.jq.lookup import Lookup
from shell.fs import File

KEYS = ["a", "b", "id", "end", "e1", "if", "_", "length", "now", "env", "__loc__", "null"]
NUMBERS = ["0", "7", "-3", "1.5", "19.90", "1.0", "0.0001", "0.00001", "-0.0", "1e3", "1E+2", "1e+22"]
NUMBERS += ["100000000000000000000001", "0.1000000000000000055"]
STRINGS = ["", "x", "a b", "é😀", "2024-01-05", r"\n\t\b\f\r\/\"\\", r"\u0000\u001f\u007f", "\x7f\u2028", r"\u00e9"]
ODD = [
    "-0",
    "-0e1",
    "01",
    "nan",
    "NaN",
    "-Infinity",
    "1e999",
    ".5",
    "truefalse",
    "9" * 5000,
    "[" * 300 + "]" * 300,
    "{",
]
ODD += [r'"\ud83d\ude00"', r'"\ud83d"', '"\udcff"', '"\t"', "'a'", "[1,]", "\ufeff1", "1 2", "\x1e1", "\0"]
OPTIONS = [
    "",
    "-r",
    "-r",
    "-c",
    "-c",
    "-rc",
    "-e",
    "-ec",
    "-er",
    "-j",
    "-cS",
    "-ca",
    "--tab",
    "--indent 0",
    "-cs",
    "-R",
]


def value(rng, depth):
    space = rng.choice(["", "", " ", "\n"])
    if depth and rng.random() < 0.8:
        if rng.random() < 0.4:
            return f"[{space}{','.join(value(rng, depth - 1) for _ in range(rng.randrange(4)))}]"
        members = (f'"{key}":{space}{value(rng, depth - 1)}' for key in rng.choices(KEYS[:4], k=rng.randrange(6)))
        return f"{{{','.join(members)}{space}}}"
    if rng.random() < 0.02:
        return rng.choice(ODD)
    return rng.choice([rng.choice(NUMBERS), f'"{rng.choice(STRINGS)}"', rng.choice(["true", "false", "null"])])


def term(rng):
    def key():
        return rng.choice(KEYS[:4] * 6 + KEYS)

    parts = [rng.choice([f".{key()}"] * 4 + ["[]", "[]", "[0]", "[-1]", "[2]"]) for _ in range(rng.randint(1, 2))]
    path = "".join(parts)
    return rng.choice(["." + path.removeprefix(".")] * 5 + [".", "length", f"{{{key()}, {key()}}}"])


def run(script, texts):
    def prepare(fs):
        for number, text in enumerate(texts):
            fs.attach(f"/tmp/{number}", File(text))

    result = Shell().run(f"cd /tmp; {script}", prepare_files=prepare)
    return result.exact_stdout, result.stderr, result.exit_code


def case(rng):
    texts = [value(rng, 2) + rng.choice(["\n"] * 8 + ["", "\r\n", "\n\n", " "]) for _ in range(3)]
    jq = f"jq {rng.choice(OPTIONS)} {shlex.quote(' | '.join(term(rng) for _ in range(rng.choice([1, 1, 1, 2]))))}"
    forms = ["_ 0", "_ < 0", "cat 0 | _", "cat 0 | _", "cat 0 1 | _", "_ 0 1", "_ 0 missing"]
    forms += ["for n in 0 1 2; do cat $n; true | true; done | _"] * 2  # The input comes a piece at a time.
    return rng.choice(forms).replace("_", jq), texts


def test_lookups_give_what_libjq_gives(monkeypatch):
    rng, reply, replies = random.Random(1), Lookup.reply, []

    def noted(*arguments, **keywords):
        replies.append(reply(*arguments, **keywords))
        return replies[-1]

    cases = [case(rng) for _ in range(2500)]
    monkeypatch.setattr(Lookup, "reply", noted)
    looked_up = [run(*each) for each in cases]
    assert sum(each is not None for each in replies) > 250
    assert sum(each is not None and each.consumed is not None for each in replies) > 30
    monkeypatch.setattr(Lookup, "reply", lambda *_, **__: None)
    for each, result in zip(cases, looked_up, strict=True):
        assert result == run(*each), each


def test_every_filter_that_is_looked_up_compiles():
    filters = [form.replace("_", key) for key in KEYS for form in ("._", "{_}", ".[0]._[]", ".a | {a, _}")]
    for program in filters:
        assert Shell().run(f"jq --arg unused 1 -n {shlex.quote(f'try ({program}) catch 0')}").stderr == ""
