import asyncio
import random
import threading

import pytest

from shell.budget import Budget, Limits
from shell.errors import Abort, LimitExceeded
from shell.scheduler import Scheduler
from shell.text.patterns import Dialect, Pattern, PatternError, compile_pattern, escape, translate

CATASTROPHIC = compile_pattern(r"(a|aa)+\1b$", Dialect.ERE)
NEAR_MISS = "a" * 80 + "b!"
LONG_TOKENS = r"""
    \( \) \{ \} \| \+ \1 \b \< \w \W \s \S \d \K \Q \E \x41 \p{L} \g{-1} \k<n> {2} {1,} {,2} \{1,2\} [^a] [a-c]
    [[:space:]] [: :] [. .] (?: (?= (?<! (?i) (?x) (?<n> (?(1) (?# (?| (*F) {99999999999}
"""
TOKENS = [*"ab1 .*+?|(){}[]^$-,:\\\né#", *LONG_TOKENS.split()]


@pytest.fixture
def budget():
    return Budget(Limits())


def generated_patterns(seed, count):
    choose = random.Random(seed)
    for _ in range(count):
        yield "".join(choose.choices(TOKENS, k=choose.randint(1, 8))), choose.choice(list(Dialect))


def check_generated(source, dialect):
    """Says whether the pattern was valid. If so, every way of running it must agree."""
    budget = Budget(Limits())
    lines = ["", "ab", "a1 b", "aab-é", " ", "(a)*", "b{2}"]
    try:
        pattern = compile_pattern(source, dialect)
    except PatternError:
        return False
    matching = [line for line in lines if pattern.search(budget, line)]
    assert [line for line in lines if pattern.contains(budget, line)] == matching, (source, dialect)
    by_line = Pattern(translate(source, dialect, by_line=True))
    assert by_line.matching_lines(budget, "\n".join(lines)) == matching, (source, dialect)
    for line in matching:
        assert pattern.sub(budget, "-", line) == pattern.sub(budget, lambda _: "-", line), (source, dialect)
    return True


def test_generated_patterns_work_or_are_refused():
    valid = [check_generated(source, dialect) for source, dialect in generated_patterns(1, 1500)]
    assert 300 < sum(valid) < 1400


@pytest.mark.parametrize(
    ("dialect", "source", "text", "expected"),
    [
        (Dialect.ERE, "a$", "a\n", None),
        (Dialect.ERE, "a.b", "a\nb", "a\nb"),
        (Dialect.ERE, "a|ab|abc", "abcd", "abc"),
        (Dialect.ERE, "a+?", "aaa", "aaa"),
        (Dialect.ERE, r"[\d]+", r"1\d", r"\d"),
        (Dialect.ERE, "a{,2}", "aaa", "aa"),
        (Dialect.BRE, r"\(^a\)*$b", "a$b", "a$b"),
        (Dialect.AWK, r"[\]\t]+", "a]\t", "]\t"),
        (Dialect.AWK, r"\yb\101\/", "ab bA/", "bA/"),
        (Dialect.AWK, "{a}", "{a}", "{a}"),
        (Dialect.AWK, "+1", "+1", "+1"),
        (Dialect.PCRE, r"a\K\d+?", "a12", "1"),
        (Dialect.PCRE, r"[\S ]+", "a b\tc", "a b"),
        (Dialect.ECMA, r"^\d+$", "12\n", None),
        (Dialect.ECMA, r"\d", "٣", None),
        (Dialect.ECMA, r"^\p{Lu}\u00e9[^]$", "Éé\n", "Éé\n"),
        (Dialect.ECMA, r"(?<x>a)\k<x>", "aa", "aa"),
        (Dialect.ECMA, "a{e}", "b a{e}", "a{e}"),
        (Dialect.FIXED, "a.*", "ab a.*", "a.*"),
    ],
)
def test_dialects(budget, dialect, source, text, expected):
    match = compile_pattern(source, dialect).search(budget, text)
    assert (match and match[0]) == expected


@pytest.mark.parametrize("dialect", list(Dialect))
def test_escaped_text_matches_only_itself(budget, dialect):
    text = r"^a.*[b]\1 (c|d)+?{2}-&~#$"
    pattern = compile_pattern(escape(text, dialect), dialect)
    assert pattern.fullmatch(budget, text)
    assert not pattern.contains(budget, text.replace(".", "x"))


def test_an_empty_match_does_not_follow_another_match(budget):
    pattern = compile_pattern("b*", Dialect.ERE)
    text = "abc" * 1000
    expected = ("-a-c" * 1000 + "-", 2001)
    assert pattern.sub(budget, "-", text) == pattern.sub(budget, lambda _: "-", text) == expected


def test_split_leaves_out_groups_and_empty_matches(budget):
    assert compile_pattern("(,|;)*", Dialect.ERE).split(budget, ",ab;,c") == ["", "ab", "c"]


@pytest.mark.parametrize(
    ("source", "dialect"),
    [
        ("(a{2000}){2000}", Dialect.ERE),
        ("a{2000}{2000}", Dialect.ERE),
        (r"\(a\{2000\}\)\{2000\}", Dialect.BRE),
        ("(?x)(a{2000} #)\n) {2000}", Dialect.PCRE),
        ("(a{2000}[)]){2000}", Dialect.ECMA),
        ("(" * 30 + "a" + ")+" * 30, Dialect.ERE),
        ("(" * 5000 + ")" * 5000, Dialect.NATIVE),
        ("a" + "*" * 5000, Dialect.ERE),
        ("a." * 200_000, Dialect.BRE),
    ],
    ids=range(9),
)
def test_huge_patterns_are_refused_before_compiling(source, dialect):
    with pytest.raises(PatternError, match="too big"):
        compile_pattern(source, dialect)


@pytest.mark.parametrize("source", ["a", "[a]"])
@pytest.mark.parametrize("replacement", ["x" * 10_000, (0,) * 10_000, lambda _: "x" * 10_000], ids=range(3))
def test_results_are_charged(source, replacement):
    budget = Budget(Limits(max_memory=100_000))
    with pytest.raises(LimitExceeded, match="max_memory"):
        compile_pattern(source, Dialect.ERE).sub(budget, replacement, "a" * 100_000)


@pytest.mark.parametrize("source", [",", "[,;]"])
def test_fields_are_charged(source):
    with pytest.raises(LimitExceeded, match="max_memory"):
        compile_pattern(source, Dialect.ERE).split(Budget(Limits(max_memory=1_000_000)), "a," * 100_000)


def test_endless_recursion_passes_the_memory_limit(budget):
    with pytest.raises(LimitExceeded, match="max_memory"):
        compile_pattern("(?R)a", Dialect.PCRE).search(budget, "a")


def test_backtracking_ends_at_the_deadline():
    with pytest.raises(Abort) as stopped:
        CATASTROPHIC.search(Budget(Limits(timeout=0.1)), NEAR_MISS)
    assert stopped.value.kind == "timeout"


def test_a_slow_match_leaves_the_event_loop_and_stops_when_cancelled():
    budget = Budget(Limits(timeout=600))
    started, ended = threading.Event(), threading.Event()

    class Watched(Scheduler):
        def in_thread(self, function):
            ended.clear()
            future = super().in_thread(function)
            future.add_done_callback(lambda _: ended.set())
            started.set()
            return future

    async def main():
        run = asyncio.create_task(Watched(budget).arun(lambda: CATASTROPHIC.search(budget, NEAR_MISS)))
        assert await asyncio.to_thread(started.wait, 60)
        run.cancel()
        with pytest.raises(asyncio.CancelledError):
            await run

    asyncio.run(main())
    assert ended.wait(60)
