"""Seeded scripts in which the generator knows, for each call, whether its failure would be tested."""

import random

import pytest

from scripted_tool import ScriptedTool, ToolDef, ToolError
from shell import Shell
from tests.support.kit import INTEGER, record, run

# What each form does to the status of the command at `@`. `#` is a number of its own.
PASSING = [
    "{ true; @; }",
    "( @ )",
    "x=$( @ )",
    "{ @; } | cat",
    "{ @; } | jq -c . | sort",
    "{ @; } 2>/dev/null",
    "{ @; } > /tmp/f#",
    "{ f#() { @; }; f#; }",
    "{ f#() { @; return $?; }; f#; }",
    "{ { @; } & wait $!; }",
    "if true; then @; fi",
    "case a in a) @;; esac",
    "for i# in 1; do @; done",
    "{ true && { @; }; }",
]
LOSING = [
    "{ @; true; }",
    'echo "$( @ )"',
    "{ f#() { local x=$( @ ); }; f#; }",
    "cat <( @ )",
    "{ { @; } & wait; }",
    '{ @; echo "$?" >&2; }',
    "for i# in $( @ ); do :; done",
]
TESTING = [
    "{ { @; } || true; }",
    "{ { @; } && true; true; }",
    "{ ! { @; }; true; }",
    "if @; then :; fi",
    "while @; do break; done",
    "{ @; rc=$?; }",
    "{ @; if [ $? -ne 0 ]; then :; fi; }",
    "{ @; rc=${PIPESTATUS[0]}; }",
]
LEAVES = ["TOOL --n #", "timeout 9 TOOL --n #", "echo # | xargs TOOL --n", "bash -c 'TOOL --n #'"]


def generate(seed):
    """A script, and for each call in order: its number, whether it writes, and whether it is tested."""
    rng, lines, calls = random.Random(seed), [], []
    for number in range(rng.randint(2, 6)):
        writes, fate = rng.random() < 0.5, "travelling"
        text = rng.choice(LEAVES).replace("TOOL", "write" if writes else "fetch").replace("#", str(number))
        for depth in range(rng.randint(0, 4)):
            forms, new_fate = rng.choice([(PASSING, fate)] * 2 + [(LOSING, "lost"), (TESTING, "tested")])
            text = rng.choice(forms).replace("#", f"{number}_{depth}").replace("@", text)
            fate = new_fate if fate == "travelling" else fate
        lines.append(text)
        calls.append((number, writes, fate == "tested"))
    return "\n".join(lines), calls


def guarded(made, failing):
    def callback(args):
        if args.name == "write":
            made.append(args.params["n"])
        if args.params["n"] == failing:
            raise ToolError("down")
        return args.params["n"]

    builder = ScriptedTool.builder("generated").tool(ToolDef("write", "", record(n=INTEGER)), callback)
    return builder.tool(ToolDef("fetch", "", record(n=INTEGER), read_only=True), callback).build()


def unguarded(made):
    def command(context, args):
        if context.argv[0] == "write":
            made.append(int(args[1]))
        context.stdout.write(f"{args[1]}\n")
        return 0

    return Shell(commands={"write": command, "fetch": command})


@pytest.mark.parametrize("block", range(6))
def test_no_write_follows_an_untested_failure_and_every_one_follows_a_tested_one(block):
    for seed in range(block * 100, block * 100 + 100):
        script, calls = generate(seed)
        failing, _, is_tested = random.Random(seed).choice(calls)
        made = []
        result = run("aexecute" if seed % 4 == 0 else "execute", guarded(made, failing), script)
        assert made == [number for number, writes, _ in calls if writes and (is_tested or number <= failing)], script
        assert result.success is is_tested, script


@pytest.mark.parametrize("block", range(3))
def test_where_nothing_fails_the_guard_changes_nothing(block):
    for seed in range(block * 100, block * 100 + 100):
        script, _ = generate(seed)
        made, expected = [], []
        ours, plain = guarded(made, None).execute(script), unguarded(expected).run(script)
        assert (ours.stdout, ours.stderr, ours.exit_code, made) == (plain.stdout, plain.stderr, 0, expected), script
