"""Each command and language feature at a usual size and at ten times that, beside bashkit. The slowest come first."""

import re
from math import inf
from statistics import geometric_mean

from tests.benchmarks import engines
from tests.benchmarks.timing import milliseconds, print_table, rounds

TURNS, LINES, FILES = 500, 10_000, 100

#: The body of a loop over `$i`.
LANGUAGE = {
    "assignment": 'x="a $i b"',
    "append to a string": "x+=$i",
    "append to an array": 'a+=("$i")',
    "append to a file": "echo $i >> f",
    "array element": "a[i]=$i; x=${a[i]}",
    "array length and slice": "a[i]=$i; x=${#a[@]}${a[*]:0:2}",
    "associative array": "m[k$i]=$i; x=${m[k$i]}",
    "default value": "x=${u:-$i}",
    "trim": "x=a/$i.b; x=${x##*/}; x=${x%.*}",
    "replace": "x=a$i; x=${x//[0-9]/-}",
    "substring and case": "x=ab$i; x=${x:1:3}; x=${x^^}",
    "indirection": "r=i; x=${!r}",
    "nameref": "declare -n r=x; r=$i",
    "word splitting": 'x="a b $i"; set -- $x',
    "braces": ": {a,b}{1..3}$i",
    "glob": ": /tmp/*",
    "(( ))": "((x += i * 2 % 7))",
    "let": "let x=i+1",
    "[ ]": '[ "$i" -gt 5 ]',
    "[[ == ]]": "[[ $i == *5* ]]",
    "[[ =~ ]]": "[[ a$i =~ ^a([0-9]+)$ ]]; x=${BASH_REMATCH[1]}",
    "file test": "[ -d /tmp ]",
    "case": "case $i in *1) ;; *[2-5]) ;; *) ;; esac",
    "function": "f $i",
    "subshell": "(x=$i)",
    "$(…)": "x=$(echo $i)",
    "pipeline": "echo $i | cat > /dev/null",
    "job": ": & wait",
    "process substitution": "read x < <(echo $i)",
    "here-string and read": 'read a b <<< "$i x"',
    "read -a": 'IFS=, read -ra p <<< "$i,x,y"',
    "here-document": "cat > /dev/null <<E\n$i\nE\n:",
    "printf": "printf '%05d %s %.2f\\n' $i x 1.5 > /dev/null",
    "printf -v": "printf -v x %s $i",
    "eval": 'eval "x=$i"',
    "getopts": "OPTIND=1; getopts a: o -a $i",
    "trap": "trap : EXIT",
    "cd": "cd /tmp",
    "bash -c": "bash -c :",
    "grep in a loop": "echo $i | grep -q 5",
    "sed in a loop": "x=$(echo $i | sed 's/1/x/')",
    "awk in a loop": "x=$(echo $i | awk '{ print $1 * 2 }')",
    "cut in a loop": "x=$(echo $i,b | cut -d, -f1)",
    "tr in a loop": "x=$(echo a$i | tr a-z A-Z)",
    "wc in a loop": "x=$(echo $i | wc -c)",
    "bc in a loop": 'x=$(echo "scale=2; $i / 7" | bc)',
    "sqlite3 in a loop": 'x=$(sqlite3 db "create table if not exists t(a); insert into t values ($i)")',
    "yq in a loop": 'x=$(echo "a: {b: $i}" | yq .a.b)',
    "expr in a loop": "x=$(expr $i + 1)",
    "date in a loop": "x=$(date -d @$i +%F)",
    "basename in a loop": "x=$(basename /a/$i.b .b)",
}
#: Commands over a file `f` of lines such as `17 item17,b 17.5`.
TEXT = [
    "awk '{ s[$1 % 10] += $3 } END { print length(s) }' f",
    "awk -F, '$2 ~ /5/ { printf \"%s %d\\n\", $1, NR }' f",
    "sed 's/^[^,]*/\"&\"/' f | awk --csv '{ n += length($1) } END { print n }'",
    "awk '{ sub(/[0-9]+,/, \"x\"); print }' f",
    "base64 f",
    "cat -n f",
    "cmp f f",
    "column -t f",
    "comm -12 <(sort f) <(sort f)",
    "cut -d' ' -f2 f",
    "cut -c2-5 f",
    "diff f <(sed '50d' f)",
    "diff -u f <(sed '0~50d' f) | patch -s -o - f",
    "file f",
    "uuidgen -C $(wc -l < f) | wc -c",
    "fold -w 10 f",
    "grep item1 f",
    "grep -cE '[0-9]+5,b' f",
    "grep -oE 'item[0-9]+' f",
    "gzip -c f",
    "gzip -1c f | gunzip",
    "gzip -1 f; zcat f.gz",
    "head -n -1 f",
    "join <(sort f) <(sort f)",
    "jq -R length f",
    "cut -d' ' -f1 f | jq '. + 1'",
    "mapfile -t a < f",
    "md5sum f",
    "nl f",
    "cut -d' ' -f1 f | numfmt --to=si",
    "od -An -tx1 f",
    "paste f f",
    "rev f",
    "sed -E 's/([0-9]+) (item)/\\2 \\1/' f",
    "sed -n '/5,b/,/7,b/p' f",
    "sha256sum f",
    "shuf f",
    "sort f",
    "sort -k3,3nr f",
    "sort -R f",
    "split -l 1000 f",
    "sqlite3 :memory: 'create table t(a, b)' '.import --csv f t' 'select substr(b, 3, 1), count(*) from t group by 1'",
    "tac f",
    "tail -n 5 f",
    "tee g < f",
    "tr a-z A-Z < f",
    "tr -d 0-9 < f",
    "uniq -c f",
    "wc f",
    "xargs -n 50 echo < f",
    "xxd f",
    "sed 's/^/- /' f | yq -o json",
    "head -n $(($(wc -l < f) / 10)) f | sed 's/ .*/\\n  tags: [a, b]/; s/^/- id: /' | yq '.[].id'",
]
#: Commands over a directory `d` of files.
TREE = [
    "ls -l d",
    "find d -name '*5*'",
    "grep -r x d",
    "cp -r d e",
    "chmod -R 700 d",
    "mv d/* /tmp",
    "rm -r d",
    "du -a d",
    "tar czf t d",
    "tar c d | tar x -C /tmp",
    "zip -r z d",
    "zip -qr0 z d; unzip z -d e",
    "tree d",
]


def scripts():
    """Each feature's name, and a function from a scale to the script's set-up and its work."""
    for name, body in LANGUAGE.items():
        yield (
            name,
            lambda scale, body=body: (
                "declare -A m; f() { local v=$1; }",
                f"for i in {{1..{TURNS * scale}}}; do {body}; done",
            ),
        )
    for command in TEXT:
        yield (
            command,
            lambda scale, command=command: (
                f"seq {LINES * scale} | sed 's/.*/& item&,b &.5/' > f",
                f"{command} > /dev/null",
            ),
        )
    for command in TREE:
        yield (
            command,
            lambda scale, command=command: (f"mkdir d; touch d/{{1..{FILES * scale}}}", f"{command} > /dev/null"),
        )


def seconds(run, setup, work):
    """The best time for the work, by the script's own clock. None if it fails or complains."""
    times = []
    for _ in rounds(0.15, least=1):
        output = run(f"{setup}\ndate +%s%N; {{ {work}; }} 2>&1; date +%s%N")
        if not re.fullmatch(r"\d+\n\d+\n", output):
            return None
        started, ended = map(int, output.split())
        times.append((ended - started) / 1e9)
    return min(times)


def main():
    runs, rows, usual = engines.shell_engines(), [], []
    for name, make in scripts():
        runs["ours"]("\n".join(make(1)))  # Imports the command.
        ours, theirs = ([seconds(runs[engine], *make(scale)) for scale in (1, 10)] for engine in ("ours", "bashkit"))
        ratios = [peer and peer / own for own, peer in zip(ours, theirs, strict=True)]
        usual += filter(None, ratios[:1])
        cells = [f"{ratio:.2f}x" if ratio else "bashkit fails" for ratio in ratios]
        label = name if name in LANGUAGE else "`" + name.replace("|", "\\|") + "`"
        row = [label, milliseconds(ours[0]), f"{ours[1] / ours[0]:.0f}", *cells]
        rows.append((min(ratio or inf for ratio in ratios), row))
    heading = ["feature", "ours, ms", "times as long at ten times the size", "our speed", "at ten times the size"]
    mean = [f"**geometric mean of {len(usual)}**", "", "", f"**{geometric_mean(usual):.2f}x**", ""]
    print_table(heading, [*(row for _, row in sorted(rows)), mean])
