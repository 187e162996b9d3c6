"""xargs and timeout under the run's limits, and the identity that the sandbox shows."""

import pytest

from shell import Limits, Shell


def most_at_once(script, limits=None):
    running, counts = [], []

    def work(context, args):
        running.append(context.parallel)
        counts.append((len(running), context.parallel))
        context.scheduler.sleep(0.02)
        running.pop()
        return 0

    result = Shell(commands={"work": work}, limits=limits).run(script)
    assert result.exit_code == 0, result.stderr
    return max(counts)


@pytest.mark.parametrize(("option", "expected"), [("", (1, False)), ("-P3", (3, True)), ("-P0", (6, True))])
def test_children_in_flight(option, expected):
    assert most_at_once(f"seq 6 | xargs -n1 {option} work") == expected


@pytest.mark.parametrize("option", ["-P0", "-P1000"])
def test_parallelism_stays_within_max_jobs(option):
    count, _ = most_at_once(f"seq 40 | xargs -n1 {option} work", Limits(max_jobs=32))
    assert 1 < count < 32


@pytest.mark.parametrize(
    ("script", "limits", "field"),
    [
        ("yes | xargs -n1 true", Limits(max_steps=500), "max_steps"),
        ("yes '' | xargs", Limits(timeout=0.1), "timeout"),
        ("timeout 60 sleep infinity || true", Limits(timeout=0.05), "timeout"),
        ("yes ab | xargs -P0 sh -c 'sleep 9'", Limits(max_memory=8_000_000), "max_memory"),
    ],
)
def test_limits_hold(script, limits, field):
    assert field in Shell(limits=limits).run(script).error.message


def test_an_endless_item_is_refused():
    result = Shell().run("yes | tr -d '\\n' | xargs")
    assert result.exit_code == 1
    assert "too long" in result.stderr


def test_the_sandbox_is_described_and_not_the_host():
    assert Shell().run("whoami; id; hostname; uname -a; uname -ms; nproc").stdout.splitlines() == [
        "user",
        "uid=1000(user) gid=1000(user) groups=1000(user)",
        "sandbox",
        "Linux sandbox 6.1.0 #1 SMP x86_64 GNU/Linux",
        "Linux x86_64",
        "4",
    ]
