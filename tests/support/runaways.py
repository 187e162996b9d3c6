"""Runs runaway scripts, and prints a JSON line for each.

python -m tests.support.runaways [KIND ...]           one after another in this process, under a memory cap
python -m tests.support.runaways --peak [KIND ...]    each in a fork, to see how far its resident memory grows
"""

import json
import logging
import os
import sys

from scripted_tool import Limits, ScriptedTool, ToolDef, ToolError

TIMEOUT = 0.5
MEMORY_CAP = 1536 * 1024 * 1024
#: For `--peak`.
MAX_MEMORY = 32 * 1024 * 1024
_ZEROS = "head -c 2000000 /dev/zero > z; "
_BIG = "x=$(printf '%1000000s' a); "
_WIDE = "x=$(printf '%1000000s' 😀); "
_WIDE_LINES = 'yes "$(printf %1000s 😀)" | '
_NEARLY_FULL = "printf -v x %30000000s; "
_REPEAT = "repeat() { yes -- \"$2\" | head -n $1 | tr -d '\\n'; }; "
_SMALL_WRITES = "awk 'BEGIN { while (i < %d) { printf \"%%03d\", i++ %% 1000; fflush() } }'"
_DESCEND = "if (($1)); then f $(($1 - 1)); else sleep 100; fi;"
_COUNT = "with recursive n(i) as (select 1 union all select i + 1 from n)"

RUNAWAYS = {
    "endless while": "while :; do :; done",
    "endless until": "until false; do x=1; done",
    "endless arithmetic for": "for ((;;)); do ((i++)); done",
    "loop that swallows failures": "trap '' ERR; while :; do (while :; do :; done) || true; done",
    "loop in an EXIT trap": "trap 'while :; do :; done' EXIT",
    "loop in a job": "while :; do :; done &",
    "loop in a child shell": "bash -c 'while :; do :; done'",
    "long sleep": "sleep 1000",
    "sleeping job": "sleep infinity & wait",
    "waiting for input": "read x < <(sleep 1000)",
    "recursion": "f() { f; }; f",
    "recursion through substitution": "f() { echo $(f); }; f",
    "recursion through eval": 'x=\'eval "$x"\'; eval "$x"',
    "recursion through source": "echo '. ./s' > s; . ./s",
    "recursion through bash": "echo 'bash s' > s; bash s",
    "recursion through xargs": "echo 'echo s | xargs bash' > s; bash s",
    "recursion through pipes": "f() { f | cat; }; f",
    "fork bomb": "f() { f | f & }; f; wait",
    "job explosion": "while :; do sleep 100 & done",
    "process substitution explosion": "while :; do exec {fd}< <(sleep 100); done",
    "deep nesting": "eval \"$(printf '{ %.0s' {1..5000}) :; $(printf '}; %.0s' {1..5000})\"",
    "deep arithmetic": "echo $(( $(printf '(%.0s' {1..5000}) 1 $(printf ')%.0s' {1..5000}) ))",
    "exponential arithmetic": "for i in {1..30}; do declare v$i=v$((i + 1))+v$((i + 1)); done; echo $((v1))",
    "string doubling": "x=a; while :; do x=$x$x; done",
    "string doubling by append": "x=a; while :; do x+=$x; done",
    "wide string doubling": "x=😀; while :; do x+=$x; done",
    "string squaring": "x=aaaaaaaa; while :; do x=${x//a/$x}; done",
    "string squaring by pattern": "x=aaaaaaaa; while :; do x=${x//?/$x}; done",
    "array doubling": 'a=(x); while :; do a+=("${a[@]}"); done',
    "argument doubling": 'set -- x; while :; do set -- "$@" "$@"; done',
    "many variables": _BIG + 'while :; do declare "v$((i++))=$x$i"; done',
    "many keys": _BIG + "declare -A m; while :; do m[$x$((i++))]=; done",
    "many copies in one command": _BIG + "echo" + ' "a$x"' * 5000,
    "many copies in one word": _BIG + "y=" + "$x" * 5000,
    "many copies in one array operation": _BIG + 'a=({1..5000}); echo "${a[@]/#/$x}"',
    "copies in every call": 'f() { f "a$1"; }; f "$(printf \'%50000000s\')"',
    "copies in every job": _BIG + "while :; do { y=$x$x$x; sleep 100; } & done",
    "splitting a huge string": "x='a '; while :; do x=$x$x; set -- $x; done",
    "brace range": "echo {1..1000000000000}",
    "brace product": "echo " + "{a,b,c,d}" * 30,
    "brace product of variables": "echo " + "{$a,$b}" * 19,
    "glob product": "mkdir {a..z}; echo " + "*/../" * 9 + "*",
    "pattern backtracking": "x=$(printf 'a%.0s' {1..200}); while :; do [[ $x == *a*a*a*a*a*a*a*a*[b] ]]; done",
    "regex backtracking": "x=$(printf 'a%.0s' {1..60}); while :; do [[ ${x}b =~ ^(a|aa)+\\1$ ]]; done",
    "grep backtracking": "while :; do printf 'a%.0s' {1..60} | grep -P '^(a|aa)+\\1b'; done",
    "regex repeats": "while :; do echo a | grep -E '((a{999}){999}){999}'; done",
    "printf width": "printf '%2000000000s' x",
    "printf precision": "printf '%.2000000000f' 1",
    "endless identifiers": "uuidgen -C 1000000000000 > /dev/null",
    "file of endless input": "while :; do yes '[' | file -; done",
    "tree of many trees": "mkdir -p d/{1..30}/{1..30}; tree $(yes d | head -n 10000) > /dev/null",
    "endless patch": "yes +x | patch f",
    "patch that fits nowhere": "yes a | head -n 200000 > f; "
    "{ echo '@@ -2,50001 +2,0 @@'; yes -- -a | head -n 50000; echo -b; } > p; while :; do patch -f -r - f p; done",
    "yes": "yes",
    "yes captured": "x=$(yes)",
    "yes into a file": "yes > f",
    "yes into nothing": "yes > /dev/null",
    "yes sorted": "yes | sort",
    "yes into an array": "mapfile a < <(yes)",
    "line without an end": "tr '\\0' a < /dev/zero | read x",
    "seq": "seq 1e15 | tail -n 1",
    "file doubling": "echo x > f; while :; do cat f f > g; mv g f; done",
    "many files": "while :; do : > f$((i++)); done",
    "removed files held open": _BIG + 'while :; do exec {fd}> f; echo "$x$x$x$x" >&$fd; rm f; done',
    "stderr flood": "while :; do nope${i:-}; done",
    "awk loop": "awk 'BEGIN { while (1) ; }'",
    "awk doubling": "awk 'BEGIN { s = \"a\"; while (1) s = s s }'",
    "awk array": "awk 'BEGIN { while (1) a[i++] = sprintf(\"%9999d\", i) }'",
    "awk recursion": "awk 'function f() { f() } BEGIN { f() }'",
    "sed loop": "echo | sed ':a; ba'",
    "sed doubling": "echo a | sed ':a; s/.*/&&/; ba'",
    "truncate": "truncate -s 1T f",
    "dd": "dd if=/dev/zero of=f bs=1G",
    "envsubst product": _BIG + "export x; yes '$x' | envsubst",
    "tsort": "seq 1e15 | tsort",
    "iconv into a file": "yes | iconv -o f",
    "tee into many files": "yes | tee $(yes f | head -n 50000)",
    "many sort keys": "while :; do seq 5000 | sort $(yes -- -k1 | head -n 15000) > f; done",
    "many table columns": "while :; do echo a | column -t -N $(seq -s, 300000) > f; done",
    "cmp of every byte": "cmp -l /dev/zero /dev/urandom > /dev/null",
    "bc loop": "echo 'while (1) i += 1' | bc",
    "bc power": "while :; do echo '9^9^9' | bc; done",
    "bc digits": "while :; do echo 'scale=1000000; a(1)' | bc -l; done",
    "jq loop": "jq -n 'last(range(1e12))'",
    "jq memory": "jq -n '[range(1e12) | tostring * 100]'",
    "jq output": "jq -n 'repeat(\"aaaaaaaaaaaaaaaa\" * 1000)'",
    "awk csv quote without an end": "{ echo '\"'; yes; } | awk --csv 1",
    "sqlite3 loop": f"sqlite3 :memory: '{_COUNT} select count(*) from n'",
    "sqlite3 memory": f"sqlite3 db '{_COUNT} select zeroblob(9999999) || i from n order by 1'",
    "sqlite3 output": f"sqlite3 :memory: '{_COUNT} select hex(zeroblob(999999)) from n'",
    "gzip of endless input": "gzip -9 < /dev/urandom > f",
    "gunzip bomb": _ZEROS + "gzip z; while :; do cat z.gz; done | gunzip > f",
    "zcat of empty streams": ": | gzip > e; while :; do cat e e e e e e e e; done | zcat",
    "tar bomb": _ZEROS + "tar c z | head -c 2000896 | gzip > t; while :; do cat t; done | tar xzO > f",
    "tar of one file many times": _ZEROS + "tar cJf t $(yes z | head -n 20000)",
    "zip of endless input": "yes | zip a -",
    "unzip bomb": _ZEROS + "zip -q a z; for ((i = 0; ; i++)); do unzip -q a -d $i; done",
    "yq alias bomb": "{ echo '- &a x'; yes -- '- &a [*a, *a]' | head -n 60; } | yq",
    "yq long input": "yes -- '- a' | head -n 1000000 | yq length",
    "yq product": "yq -n '[1, 2] as $a | " + "$a[] as $b | " * 50 + "select(false)'",
    "endless reads": "while :; do ping_shop; done",
    "endless writes": "while :; do refund; done",
    "endless parallel calls": "yes '{}' | xargs -P 0 -n 1 ping_shop",
    "large tool results": "while :; do export_all > /dev/null; done",
}

#: These are stopped by `max_memory`, however much time they have.
HOARDERS = {
    "wide output": "yes 😀😀😀😀😀😀😀😀",
    "binary output": "cat /dev/urandom",
    "deep calls in many jobs": f"f() {{ {_DESCEND} }}; while :; do f 95 & done",
    "deep text in many jobs": f"f() {{ {'if :; then ' * 30}{_DESCEND}{' fi;' * 30} }}; while :; do f 20 & done",
    "pipes of small writes": f"while :; do {_SMALL_WRITES % 20_000} | sleep 100 & sleep 0.01; done",
    "part-filled pipes": 'x=$(printf %60000s 😀); while :; do echo "$x" | sleep 100 & done',
    "part-filled substitutions": 'x=$(printf %14000s 😀); while :; do : $(echo "$x"; sleep 100) & done',
    "open here-strings": 'x=$(printf %60000s 😀); while :; do exec {fd}<<< "$x"; done',
    "replaced files held open": _BIG + 'while :; do echo "$x" > f; exec {fd}< f; read -n 1 -u $fd; done',
    **{
        f"{command} waiting for a pipe": f"seq 100000 > f; while :; do {command} < f | sleep 100 & done"
        for command in ("uniq -c", "grep -n .", "xxd", "xargs -n 1 sleep")
    },
    "an array copied in every job": "a=({1..50000}); while :; do { a[0]=1; sleep 100; } & done",
    **{
        f"dense eval of {text}": _REPEAT + f"eval \": $(repeat 1000000 '{text}')\""
        for text in (":;", ":|", "$a", "a ", ">a", "{a,b}")
    },
    "dense eval in every call": _REPEAT + "x=$(repeat 10000 ':;'); f() { eval \"f; $x\"; }; f",
    "dense functions": _REPEAT + "x=$(repeat 5000 ':;'); while :; do eval \"f$((i++))() { $x }\"; done",
    "dense arithmetic": _REPEAT + ": $(($(repeat 2000000 a+) 1))",
    "dense JSON": _REPEAT + 'ping_shop --json "{\\"a\\": [$(repeat 1000000 \'{},\') 1]}"',
    "a test's operand in every call": _BIG + "f() { [[ $x$x$x == $(f) ]]; }; f",
    "a case's subject in every call": _BIG + "f() { case $x$x$x in *) f ;; esac; }; f",
    "an element's value in every call": _BIG + "f() { a[$(f)]=$x$x$x; }; f",
    **{
        f"{name} in every call": f"x=$(printf %4000000s | tr ' ' a); declare -A m; f() {{ {command}; }}; f"
        for name, command in {
            "a word's start": ": ${x:1}$(f)",
            "a pattern": ': "${x/${x:1}/$(f)}"',
            "an arithmetic operand": ": $((${x:1} $(f)))",
            "a key": "m=([${x:1}]=$(f))",
            "an argument before an assignment": 'y=$(f) : "${x:1}"',
            "an argument before a redirection": ': "${x:1}" <<< $(f)',
        }.items()
    },
    **{
        f"long names in {command}": _REPEAT + f"x=$(repeat 15000 a); f() {{ while :; do {command}; done; }}; f"
        for command in ("export $x$((i++))", "local $x$((i++))", "declare -n r$((i++))=$x", "printf -v $x$((i++)) ''")
    },
    "long links": _REPEAT + "x=$(repeat 4000 a); while :; do ln -s $x$i $((i++)); done",
    **{
        f"control characters in {command}": f"x=$(head -c 12000000 /dev/zero | tr '\\0' '\\1'); {command} &> /dev/null"
        for command in (': "${x@Q}"', ': "${x@A}"', "declare -p x", "set", '{ set -x; : "$x"; }')
    },
    **{
        f"many parts in {command}": _REPEAT + f"x=$(repeat 3000000 ab:); touch a; {command}"
        for command in ("PATH=$x type b", "CDPATH=$x cd b", "PATH=$x /bin/which -a ./a cat", "GLOBIGNORE=$x; : *")
    },
    "many escapes": _REPEAT + r"x=$(repeat 4000000 '\n'); : ${x@E}",
    "many groups": _REPEAT + "x=$(repeat 4000000 a); p=$(repeat 90 '(').*$(repeat 90 ')'); [[ b$x =~ b$p ]]",
    "many turns of a group": _REPEAT + r"expr $(repeat 8000000 a) : '\(a\)*'",
    "many patterns in one program": 'for i in {1..60}; do s+="/(a{200}){200}$i/d;"; done; echo a | sed -E "$s"',
    "one value in many variables for jq": _BIG + "for i in {1..200}; do eval v$i='$x'; export v$i; done; jq -n env",
    "wide yq aliases": _REPEAT + '{ echo "a: &a $(repeat 100000 a)😀"; echo "b: [$(repeat 250 "*a,")]"; } | yq length',
    "wide files": _WIDE + 'while :; do echo "$x" > f$((i++)); done',
    "wide keys": _WIDE + "declare -A m; while :; do m[$x$((i++))]=; done",
    "wide braces": _WIDE + 'echo "$x"{1..5000}',
    "wide array operation": _WIDE + 'a=({1..5000}); echo "${a[@]/#/$x}"',
    "wide replacement": _WIDE + 'y=$(printf %30s); : "${y// /$x}"',
    "wide parameters": _WIDE + 'while :; do ping_shop --q "$x$((i++))"; done',
    "wide padding": "printf %30000000s 😀 > /dev/null",
    "wide awk doubling": "awk 'BEGIN { s = \"😀\"; while (1) s = s s }'",
    "wide sed doubling": "echo 😀 | sed ':a; s/.*/&&/; ba'",
    **{
        f"wide lines in {command}": _WIDE_LINES + command
        for command in (
            "shuf",
            "tail -n 99999999",
            "column -t",
            "grep -B 9999999 z",
            "sed -n H",
            "awk '{ a[NR] = $0 }'",
        )
    },
    "one wide character in the output": "echo 😀; yes",
    "one wide character in a file": "{ echo 😀; head -c 30000000 /dev/zero; } > f",
    "one wide character in a substitution": "x=$(echo 😀; yes | head -c 30000000)",
    "one wide character in a line": "{ printf 😀; head -c 30000000 /dev/zero; } | grep x",
    **{
        f"one wide character in {command}": _NEARLY_FULL + command
        for command in ("x+=😀", "y=😀$x", 'echo 😀 "$x"', "printf '😀%s' \"$x\"", ': "${x/ /😀}"')
    },
}
#: These end of themselves, and must leave no heap behind them.
CHURNERS = {
    "small writes": _SMALL_WRITES % 2_000_000,
    "many patterns": _REPEAT + "for i in {1..100}; do [[ a =~ $(repeat 12 '(')a$(repeat 12 ')+')$i ]]; done",
    "many unrolled patterns": 'for i in {1..30}; do grep -E "(a{200}){200}$i" <<< a; done',
    "a quoted pattern of many stars": _REPEAT + """x=$(repeat 3000000 '*'); [[ a == "$x" ]]""",
    "long errors": "for i in {1..200}; do complain 2> /dev/null; done",
    "crashes after large reads": "for i in {1..200}; do stumble 2> /dev/null; done",
    "many formats": _REPEAT + 'x=$(repeat 490 %d); for i in {1..500}; do printf "$x$i"; let "${x//%/+}+$i"; done',
    "many long separators": _BIG + "y='a b'; for i in {1..100}; do IFS=$x$i; : $y; done",
    "many fields to pass": _REPEAT + "repeat 3000000 'a ' > f; uniq -f 2900000 f | wc; echo | sort -k 2900000 f - | wc",
    "one value in many variables": _BIG + "for i in {1..200}; do eval v$i='$x'; export v$i; done; env > /dev/null",
    "discarded results": "for i in {1..20}; do export_all > /dev/null; done",
    "exceptions in subshells": _BIG + "for i in {1..100}; do (y=$x$x$x; crash); done",
}
ALL = RUNAWAYS | HOARDERS | CHURNERS


def complain(args):
    raise ToolError("x" * 1_000_000 + args.call_id)


def stumble(args):
    answer = {"text": "x" * 1_000_000 + args.call_id}
    return answer["missing"]


def build():
    builder = ScriptedTool.builder("shop").limits(Limits(timeout=TIMEOUT))
    builder.tool(ToolDef("ping_shop", "Answers", read_only=True), lambda args: "pong")
    builder.tool(ToolDef("export_all", "Answers at length", read_only=True), lambda args: "x" * 40_000_000)
    builder.tool(ToolDef("crash", "Raises", read_only=True), lambda args: 1 / 0)
    builder.tool(ToolDef("complain", "Fails at length", read_only=True), complain)
    builder.tool(ToolDef("stumble", "Raises with much in hand", read_only=True), stumble)
    return builder.tool(ToolDef("refund", "Writes"), lambda args: None).build()


def main(kinds):
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    tool = build()
    for kind in kinds or RUNAWAYS:
        result = tool.execute(f"ping_shop\n{RUNAWAYS[kind]}")
        report = {
            "kind": kind,
            "seconds": round(result.duration, 2),
            "exit_code": result.exit_code,
            "error": result.error and [result.error.kind, result.error.message[:90]],
            "kept": result.stdout.startswith("pong\n") and result.calls[0].status == "ok",
            "next_run": tool.execute("ping_shop | jq -R length", limits=Limits()).stdout,
        }
        del result
        print(json.dumps(report), flush=True)


def peak_size():
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure_peaks(kinds):
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    logging.disable()
    tool = build()
    tool.execute("ping_shop | awk 1 | sed p | grep p | sort; false").text()  # Imports are not the script's doing.
    for kind in kinds or ALL:
        if pid := os.fork():
            os.waitpid(pid, 0)
            continue
        try:
            before = peak_size()
            limits = Limits(max_memory=MAX_MEMORY, timeout=TIMEOUT if kind in RUNAWAYS else 60)
            error = tool.execute(ALL[kind], limits=limits).error
            print(
                json.dumps({"kind": kind, "growth": peak_size() - before, "error": error and error.message}), flush=True
            )
        finally:
            os._exit(0)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peak"]:
        measure_peaks(sys.argv[2:])
    else:
        main(sys.argv[1:])
