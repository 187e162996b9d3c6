"""The tables that bashlex ships, against those that it works out and patches when it is imported."""

import pytest
from bashlex.parser import yaccparser

from shell import Shell
from shell.syntax import grammar

PATCHED = grammar.Tables(yaccparser.action, yaccparser.goto, [each.str for each in yaccparser.productions])


@pytest.fixture
def plain_reductions(monkeypatch):
    """Leaves each reduction as its production's text, so that two can be compared."""
    monkeypatch.setattr(grammar, "_reduction", str)


def pairs_of_states():
    """Each state that a parse can reach, with its twin. The two tables number them differently."""
    pairs = list(zip(grammar.start_states(grammar.shipped_tables()), grammar.start_states(PATCHED), strict=True))
    seen = set()
    for shipped, patched in pairs:
        for symbol in shipped.keys() & patched.keys():
            twins = shipped[symbol], patched[symbol]
            if all(isinstance(each, dict) for each in twins) and (key := tuple(map(id, twins))) not in seen:
                seen.add(key)
                pairs.append(twins)
    return pairs


def test_the_patches_only_put_off_the_refusal_of_a_stray_parenthesis(plain_reductions):
    def kind(action):
        return "shift" if isinstance(action, dict) else action

    pairs = pairs_of_states()
    differences = {
        (symbol, kind(shipped.get(symbol)), kind(patched.get(symbol)))
        for shipped, patched in pairs
        for symbol in shipped | patched
        if kind(shipped.get(symbol)) != kind(patched.get(symbol))
    }
    assert len(pairs) > 300
    assert differences == {
        ("RIGHT_PAREN", None, "simple_list -> simple_list1"),
        ("RIGHT_PAREN", None, "simple_list1 -> pipeline_command"),
        ("RIGHT_PAREN", None, "simple_list1 -> simple_list1 SEMICOLON simple_list1"),
    }
    # Wherever those reductions lead, the parenthesis is refused or causes another of them.
    following = [patched[name] for _, patched in pairs for name in ("simple_list", "simple_list1") if name in patched]
    assert {kind(state.get("RIGHT_PAREN")) for state in following} == {None, *(each[2] for each in differences)} - {
        "simple_list1 -> pipeline_command"
    }


@pytest.mark.parametrize("script", ["a )", "a | b )", "a; b )", "a; b; c )", "a && b )", "a & b )", "{ a; } )"])
def test_a_stray_parenthesis_gets_the_same_message(script, monkeypatch):
    shipped = Shell().run(script)
    monkeypatch.setattr(grammar, "LINE", grammar.start_states(PATCHED)[0])
    patched = Shell().run(script)
    assert (shipped.exit_code, shipped.stderr) == (2, patched.stderr)
    assert "`)" in shipped.stderr
