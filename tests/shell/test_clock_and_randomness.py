"""Everything that a script can see of time or chance comes from the run's clock and seed."""

import asyncio
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from shell import Limits, MemoryStore, Randomness, Shell, Volume, root_of

#: 2001-09-09 01:46:40.123456789 UTC.
THEN = 1_000_000_000_123_456_789

#: Each script, and what it prints while the clock stands at THEN.
TIMES = {
    "echo $EPOCHSECONDS $EPOCHREALTIME": "1000000000 1000000000.123456",
    "echo $SECONDS; SECONDS=7; echo $SECONDS; bash -c 'echo $SECONDS'": "0 7 0",
    "date +%s.%N; date -d tomorrow +%F; echo yesterday | date -f - +%F": "1000000000.123456789 2001-09-10 2001-09-08",
    "printf '%(%s)T %(%s)T %(%s)T' -1 -2": "1000000000 1000000000 1000000000",
    r"p='\t \D{%F}'; echo ${p@P}": "01:46:40 2001-09-09",
    "TIMEFORMAT='%R %U'; { time sleep 0.01; } 2>&1": "0.000 0.000",
    """awk 'BEGIN { srand(); print srand(), systime(), strftime("%F") }'""": "1000000000 1000000000 2001-09-09",
    "jq -nr 'now | floor, todate'": "1000000000 2001-09-09T01:46:40Z",
    "echo 1 >f; echo 2 >>f; mkdir d; ln -s f l; stat -c %Y f d l / /dev/null /bin/ls | uniq": "1000000000",
    "echo >f; date -r f +%s; cp -p f g; find g -printf %Ts": "1000000000 1000000000",
    "touch f; touch -d '1 hour ago' g; touch -t 01020304 h; stat -c %Y f g h": "1000000000 999996400 978404640",
    "echo >f; touch -d 2000-01-02 g; ls -lt f g | cut -d' ' -f6-": "Sep 9 01:46 f Jan 2 2000 g",
    "touch -d '3 days ago' f; touch -d '1 hour ago' g; find f g -mtime +1; find f g -newermt yesterday": "f g",
    "echo >f; touch -d 2005-01-01 g; [[ g -nt f ]] && echo newer; cp -u f g; wc -c <g": "newer 0",
    "echo a >f; echo b | diff -u f - | head -2 | cut -f2 | cut -c1-19": "2001-09-09 01:46:40 2001-09-09 01:46:40",
}
CHANCES = [
    "echo $RANDOM $RANDOM $(echo $RANDOM $RANDOM)",
    "echo $SRANDOM $SRANDOM",
    "mktemp; mktemp -d",
    "seq 30 | shuf; shuf -r -n 9 -i 1-1000",
    "seq 30 | sort -R",
    "seq 30 | sed 's/^/a /' | sort -k2R",
    "head -c 16 /dev/urandom | xxd -p; head -c 16 /dev/random | xxd -p",
    "tr -dc a-z </dev/urandom | head -c 20",
    "seq 30 | shuf --random-source /dev/urandom",
]
EVERYTHING = [*TIMES, *CHANCES]

#: Runs scripts with the seed and the readings that it is given. Without readings, it records the system's.
RUNNER = """
import json, sys
from shell import Shell

scripts, seed, given = json.load(sys.stdin)
readings, replayed = [], iter(given or ())

class Journal:
    def read(self, kind, system_ns):
        readings.append(next(replayed) if given else [kind, system_ns])
        assert readings[-1][0] == kind
        return readings[-1][1]

results = [Shell().run(script, clock=Journal(), seed=seed) for script in scripts]
assert not any(result.exit_code or result.stderr for result in results), results
json.dump([[result.stdout for result in results], readings], sys.stdout)
"""


class Stopped:
    def __init__(self):
        self.kinds = []

    def read(self, kind, system_ns):
        self.kinds.append(kind)
        return THEN


def in_new_process(hash_seed, seed, readings=None):
    done = subprocess.run(
        [sys.executable, "-c", RUNNER],
        input=json.dumps([EVERYTHING, seed, readings]),
        env={**os.environ, "PYTHONHASHSEED": hash_seed},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_another_process_repeats_a_run_from_its_readings_and_seed():
    outputs, readings = in_new_process("1", "a seed")
    assert in_new_process("2", "a seed", readings) == [outputs, readings]
    unseeded, _ = in_new_process("1", None)
    differing = {script for script, old, new in zip(EVERYTHING, outputs, unseeded, strict=True) if old != new}
    assert differing >= {*CHANCES, "echo $EPOCHSECONDS $EPOCHREALTIME"}


@pytest.mark.parametrize(("script", "expected"), TIMES.items())
def test_times_come_from_the_clock(script, expected):
    clock = Stopped()
    result = Shell().run(script, clock=clock)
    assert (result.stdout.split(), result.stderr) == (expected.split(), "")
    assert clock.kinds


@pytest.mark.parametrize("script", CHANCES)
def test_chance_follows_the_seed_and_nothing_else(script):
    seeded = [Shell().run(script, seed=seed).stdout for seed in (0, 1, None, None)]
    assert len(set(seeded)) == 4
    assert asyncio.run(Shell().arun(script, seed=0)).stdout == seeded[0]


def test_a_script_that_looks_at_no_time_takes_no_reading():
    clock = Stopped()
    script = """
        for i in 1 2 3; do echo $i >>f; done; mkdir d; cp f d; mv d/f d/g; ls d; find d -type f; SECONDS=0
        sleep 0.001 & wait -n; timeout 5 bash -c 'sort f'; echo '{"known":1}' | jq .known; awk '{ print rand() }' f
    """
    result = Shell().run(script, clock=clock)
    assert (result.exit_code, result.stderr, clock.kinds) == (0, "", [])


def test_a_file_is_read_once_for_each_change_that_is_looked_at():
    clock = Stopped()
    Shell().run("echo >f; echo >>f; stat -c %Y f f; stat -c %y f; echo >>f; stat -c %Y f", clock=clock)
    assert clock.kinds == ["wall", "wall"]


def test_files_keep_the_order_of_their_changes_when_looked_at_later():
    assert Shell().run("echo >b; sleep 0.002; echo >a; sleep 0.002; echo >c; ls -t").stdout == "c\na\nb\n"


def test_the_time_of_a_lasting_file_is_a_reading_of_its_own_kind():
    def attach(fs):
        fs.attach("/kept", root_of(Volume(MemoryStore(), fs.budget, 1000)))

    clock = Stopped()
    result = Shell().run("echo >/kept/f; stat -c %Y /kept/f", clock=clock, prepare_files=attach)
    assert (result.stdout, clock.kinds) == ("1000000000\n", ["stored"])


def test_seconds_count_on_the_clock():
    class Ticking:
        now = 0

        def read(self, kind, system_ns):
            self.now += 10**10
            return self.now

    assert Shell().run("echo $SECONDS $SECONDS; SECONDS=5; echo $SECONDS", clock=Ticking()).stdout == "10 20\n15\n"


def test_a_stopped_clock_does_not_stop_the_deadline():
    result = Shell().run("while ((SECONDS < 1)); do :; done", clock=Stopped(), limits=Limits(timeout=0.05))
    assert result.error.kind == "timeout"


def test_jq_sees_one_time_though_it_starts_again_for_more_input():
    result = Shell().run("for i in 1 2 3; do echo $i; sleep 0.02; done | jq now | uniq -c")
    assert result.stdout.split()[::2] == ["3"]


def test_how_much_is_read_from_urandom_does_not_shift_later_numbers():
    outputs = {Shell().run(f"head -c {size} /dev/urandom >f; echo $SRANDOM", seed=1).stdout for size in (1, 100_000)}
    assert len(outputs) == 1


def test_sort_keeps_equal_keys_together_when_it_shuffles():
    assert (
        Shell()
        .run("{ seq 3000; seq 3000; } | sort -R | uniq | wc -l; { seq 3000; seq 3000; } | sort -Ru | wc -l")
        .stdout
        == "3000\n3000\n"
    )


def test_bits_fill_their_range_evenly():
    random = Randomness(1)
    counts = Counter(random.bits(3) for _ in range(8000))
    assert sorted(counts) == list(range(8))
    assert min(counts.values()) > 900
