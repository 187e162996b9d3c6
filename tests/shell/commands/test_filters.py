"""The text filters under limits, their refusals, and properties that hold for any input."""

import random

import pytest

from shell import Limits, Shell
from shell.budget import Budget
from shell.commands.diff import edits
from shell.commands.sort import ordering

SMALL = Limits(max_memory=8 * 1024 * 1024)
LONG_LINE = "yes a | head -n 1000000 | tr '\\n' ' '"


@pytest.mark.parametrize(
    "script",
    [
        "yes | sort",
        "yes | tac",
        "yes | shuf",
        "yes | column -t",
        "yes | tail -n 1G",
        "cut -c1 /dev/zero",
        "diff <(yes) /dev/null",
        "join <(yes) <(yes)",
        "shuf -i 1-9999999999 > /dev/null",
        "seq -f %999999999g 1",
        "echo a | nl -w 999999999",
        "printf '\\t' | expand -t 999999999",
        "numfmt --padding=999999999 1",
        "echo a | od -w999999998",
        "echo 'fffffffff: 41' | xxd -r",
        "diff -y -W 999999999 /dev/null /dev/null",
        f"{LONG_LINE} | column -t",
        f"{LONG_LINE} | fold -w1",
        f"{LONG_LINE} | join - /dev/null",
        "{ seq 20000; seq -s '' 10000; } | column -t -R1 > f",
    ],
)
def test_memory_is_bounded(script):
    result = Shell(limits=SMALL).run(script)
    assert result.error is not None
    assert "max_memory" in result.error.message


@pytest.mark.parametrize(
    "script",
    ["yes", "seq inf", "shuf -r -e a", "tr a b < /dev/zero", "od /dev/zero", "md5sum /dev/zero", ": > f; tail -f f"],
)
def test_endless_work_meets_the_deadline(script):
    result = Shell(limits=Limits(timeout=0.05)).run(f"{script} > /dev/null")
    assert result.error is not None
    assert result.error.kind == "timeout"


@pytest.mark.parametrize(
    "command",
    [
        *["cat -n", "rev", "tee /dev/null", "tail -n +2", "head -n -1", "uniq -c", "cut -c1", "tr 1 2", "nl", "fold"],
        *["paste - -", "expand", "unexpand", "numfmt", "od", "xxd", "base64"],
        *["comm - /dev/null", "join -a1 --nocheck-order - /dev/null"],
    ],
)
def test_filters_stream(command):
    result = Shell(limits=SMALL).run(f"seq inf | {command} | head -1 | wc -l")
    assert (result.stdout, result.error) == ("1\n", None)


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("sort --debug", "--debug"),
        ("column -t -W 1", "-W"),
        ("diff -e a b", "-e"),
        ("diff --color=always a b", "--color=always"),
        ("diff --old-group-format='%(n=1?a:b)' a b", "%("),
        ("od -tfL", "fL"),
        ("echo a > f; xxd -r - f", "in place"),
        ("head -n ٣", "٣"),
        ("seq 1e99999", "1e99999"),
        ("cut -f $(seq -s, 3000)", "at most"),
        ("tr '[a*99999999999]' b", "too many"),
    ],
)
def test_refusals_name_their_cause(script, named):
    result = Shell().run(script)
    assert result.exit_code in (1, 2)
    assert named in result.stderr


def test_counts_may_have_any_number_of_digits():
    count = "9" * 5000
    result = Shell().run(f"echo a b | head -n {count} | cut -c 1-{count} | sort -k {count} | uniq -f {count}")
    assert (result.stdout, result.stderr) == ("a b\n", "")


@pytest.mark.parametrize("values", [1, 5, 1000])
def test_sorting_in_steps_is_stable(monkeypatch, values):
    monkeypatch.setattr(ordering, "_RUN", 16)
    chance = random.Random(values)
    rows = [(chance.randrange(values), index) for index in range(300)]
    text = "".join(f"{value} {index}\n" for value, index in rows)
    expected = "".join(f"{value} {index}\n" for value, index in sorted(rows, key=lambda row: -row[0]))
    assert Shell().run(f"printf %s '{text}' | sort -s -k1,1nr").stdout == expected


def random_pair(seed):
    chance = random.Random(seed)
    return [chance.choices("abcd", k=chance.randrange(120)) for _ in range(2)]


def common_length(old, new):
    row = [0] * (len(new) + 1)
    for line in old:
        above = row.copy()
        for index, other in enumerate(new):
            row[index + 1] = above[index] + 1 if line == other else max(row[index], above[index + 1])
    return row[-1]


@pytest.mark.parametrize("effort", [0, 1_000_000])
def test_edits_turn_one_file_into_the_other(monkeypatch, effort):
    monkeypatch.setattr(edits, "_EFFORT", effort)
    monkeypatch.setattr(edits, "_LEAST_DEPTH", 3)
    for seed in range(60):
        old, new = random_pair(seed)
        for edit in reversed(edits.find_edits(Budget(Limits()), old, new, 0, minimal=False)):
            old[edit.old.start : edit.old.stop] = new[edit.new.start : edit.new.stop]
        assert old == new


def test_minimal_edits_keep_a_longest_common_subsequence():
    for seed in range(30):
        old, new = random_pair(seed)
        found = edits.find_edits(Budget(Limits()), old, new, 0, minimal=True)
        assert len(old) - sum(len(edit.old) for edit in found) == common_length(old, new)


@pytest.mark.parametrize("scale", ["si", "iec"])
def test_numfmt_shortens_whole_numbers_as_it_does_any_number(scale):
    rng = random.Random(1)
    edges = [base**power * times for base in (1000, 1024) for power in range(5) for times in (1, 9.9, 10, 999, 1023)]
    numbers = [int(edge) + step for edge in edges for step in (-1, 0, 1)]
    numbers += [rng.randrange(10 ** rng.randint(1, 18)) for _ in range(2000)]
    command = f"numfmt --to={scale} {' '.join(map(str, numbers))} 007"
    assert Shell().run(command).stdout == Shell().run(f"{command} --round=from-zero").stdout != ""


def test_sort_reads_bare_numbers_as_it_does_those_with_text_after_them():
    rng = random.Random(2)
    for _ in range(300):
        lines = ["".join(rng.choices("0129.- ", [4, 4, 4, 4, 1, 1, 1], k=rng.choice([1, 2, 3, 17]))) for _ in range(4)]
        given = "printf '%s\\n' " + " ".join(f"'{line}'" for line in lines)
        bare, marked = (Shell().run(f"{given} | sed 's/$/{mark}/' | sort -sn").stdout for mark in ("", "x"))
        assert bare == marked.replace("x", "") != ""
