"""How time grows from 100,000 lines or turns to 1,000,000. Linear is 10."""

from shell import Shell
from tests.benchmarks.timing import milliseconds, print_table, rounds, timed

FILTERS = ["grep 7", "sed s/1/x/", "awk '{ s += $1 } END { print s }'", "cut -c2-", "tr 1 2", "uniq -c", "nl", "sort"]
APPENDS = ["x+=$i", "a+=($i)", "echo $i >> f"]
SCRIPTS = {f"`{command}`": f"seq @N@ | {command} > /dev/null" for command in FILTERS}
SCRIPTS |= {f"`{body}` in a loop": f"for ((i = 0; i < @N@; i++)); do {body}; done" for body in APPENDS}


def best(script, size):
    times = []
    for _ in rounds(0.5, least=1):
        taken, result = timed(Shell().run, script.replace("@N@", str(size)))
        times.append(taken)
        assert result.exit_code == 0, result.stderr
    return min(times)


def main():
    times = ((name, best(script, 100_000), best(script, 1_000_000)) for name, script in SCRIPTS.items())
    rows = ([name, milliseconds(small), milliseconds(large), f"{large / small:.1f}"] for name, small, large in times)
    print_table(["work", "100,000, ms", "1,000,000, ms", "times as long"], rows)
