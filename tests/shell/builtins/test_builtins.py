"""The builtins under limits, and where they differ from bash on purpose."""

import pytest

from shell import Limits, Shell


def run(script, **limits):
    return Shell(limits=Limits(**limits)).run(script)


@pytest.mark.parametrize("start", ["bash s", "./s", ". ./s", "bash < s"])
@pytest.mark.parametrize(
    "text",
    [
        r"\xef\xbb\xbf#!/usr/bin/env bash\nif true; then\n echo a\nfi\n",
        r"#!/bin/bash -e\r\nif true; then\r\n echo a\r\nfi\r\n",
    ],
)
def test_a_script_file_as_editors_save_it(start, text):
    result = run(f"printf '{text}' > s; chmod +x s; {start}")
    assert (result.stdout, result.stderr, result.exit_code) == ("a\n", "", 0)


def test_a_script_in_utf16_is_refused_with_the_cause():
    result = run(r"printf '\xff\xfel\0s\0\n\0' > s; bash s")
    assert result.exit_code == 126
    assert "UTF-8" in result.stderr


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("set -o posix", "posix"),
        ("set -o history", "history"),
        ("bash --posix -c :", "posix"),
        ("bash -i -c :", "-i"),
        ("bash --rcfile f -c :", "--rcfile"),
        ("trap 'echo ended' CHLD", "CHLD"),
        ("exec -a name true", "-a"),
        ("jobs -x echo", "-x"),
        ("mkfifo f", "named pipes"),
        ("ulimit -n", "limits"),
    ],
)
def test_what_is_not_built_fails_by_name(script, named):
    result = run(script)
    assert result.exit_code != 0
    assert named in result.stderr


def test_errexit_stops_at_an_arithmetic_error_where_bash_goes_on():
    result = run("set -e\ntotal=$((19.99 * 2))\necho refund")
    assert (result.stdout, result.exit_code) == ("", 1)


def test_a_script_named_like_a_program_can_be_sourced():
    assert run("echo 'x=1' > env; . env; echo $x").stdout == "1\n"


def test_kill_0_reaches_every_job_of_the_run():
    script = "trap 'echo caught' TERM; sleep 9 & { sleep 9; echo late; } & sleep 0.01; kill 0; wait; echo done"
    assert run(script, timeout=5).stdout == "caught\ndone\n"


def test_timeout_ends_the_jobs_of_its_command():
    result = run("timeout 0.05 bash -c '(sleep 9; echo late) & wait'; echo $?", timeout=5)
    assert (result.stdout, result.error) == ("124\n", None)


@pytest.mark.parametrize("count", ["jobs -r | wc -l", "jobs -p | wc -l", "jobs | wc -l"])
@pytest.mark.parametrize("pause", ["wait -n", "sleep 0.001", ":"])
def test_throttling_by_counting_jobs(count, pause):
    script = f"for i in {{1..12}}; do while (($({count}) >= 3)); do {pause}; done; (sleep 0.01; echo x) & done; wait"
    assert run(script, max_jobs=6).stdout == "x\n" * 12


@pytest.mark.parametrize(
    "script",
    [
        "read x < /dev/zero",
        "yes | read -N 2000000000 x",
        "yes | mapfile",
        "yes '\\' | read x",
        'for i in {1..15}; do trap "$big$i" $i; done',
        "for i in {1..99}; do hash -p $big$i n$i; done",
        "for i in {1..99}; do pushd -n $big$i; done > /dev/null",
        "for i in {1..99}; do exec {f}<<< $big; done",
        "f() { f <<< $big; }; f",
    ],
)
def test_what_builtins_keep_counts_as_memory(script):
    result = run(f"big=$(printf %0100000d 0); {script}", max_memory=1_000_000)
    assert "max_memory" in result.error.message


def test_a_closed_here_string_no_longer_counts():
    script = "big=$(printf %0100000d 0); for i in {1..50}; do : <<< $big; done; echo done"
    assert run(script, max_memory=1_000_000).stdout == "done\n"


@pytest.mark.parametrize(
    "script",
    [
        "trap 'kill -USR1 $$' USR1; kill -USR1 $$",
        "echo '. ./s' > s; . ./s",
        "echo '#!./s' > s; chmod +x s; ./s",
        "echo 'exec ./s' > s; chmod +x s; ./s",
        "echo 'bash -c :' > s; BASH_ENV=s bash -c :",
    ],
)
def test_endless_nesting_meets_the_depth_limit(script):
    assert "max_depth" in run(script).error.message


def test_a_huge_cluster_of_options_is_refused():
    result = run("read -$(printf %0500d 0 | tr 0 r)")
    assert result.exit_code == 2
    assert "too many options" in result.stderr
