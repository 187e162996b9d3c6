import pytest

from scripted_tool import ScriptedTool, ToolDef
from tests.support.kit import STRING, echo, record

READER = ToolDef("get", "", record(id=STRING), read_only=True)
WRITER = ToolDef("note", "", record(text=STRING))
TOOL = ScriptedTool.builder("shop").tool(READER, echo).tool(WRITER, echo).env("REGION", "eu").build()


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ('name=Kim; note --text "Hi $nmae"', '`note --text "Hi $nmae"`: $nmae is never set; did you mean $name?'),
        ('echo "$REGOIN"', "did you mean $REGION?"),
        ('note --text "$50 off"', "$5 is never set, since the script has no arguments; for a literal $"),
        ('set -euo pipefail; echo "$1"', "$1 is never set"),
        ('note --text "$(echo a | awk "{print $2}")"', "single quotes or \\$"),
        ('jq -n --arg x 1 "{a: $x}"', "$x is never set; set it"),
        ("cat <<E\nDear $who\nE", "$who is never set"),
        ("while read -r a; do :; done <<< $lines", "$lines"),
        ('for i in "${ids[@]}"; do :; done', "$ids"),
        ("echo ${#ids[@]}", "$ids"),
        ("echo ${x%.*}", "$x"),
        ("echo ${x:-$y}", "$y"),
        ("echo ${x:-none} $x", "$x"),
        ("echo ${!x}", "$x"),
        ("name=1; echo $((nmae + 1))", "did you mean $name?"),
        ("((total += price))", "$price"),
        ("let 'a = b + 1'", "$b"),
        ("for ((i = 0; i < n; i++)); do :; done", "$n"),
        ("a=(1); echo ${a[i]}", "$i"),
        ("s=abc; echo ${s:from}", "$from"),
        ('[ -n "$(get --id "$id")" ]', "$id"),
        ('case a in a) echo "$x";; esac', "$x"),
        ("echo $text .text text=1 '{text}' read text", "$text"),
        ("read -p x -d y z; echo $x", "$x"),
        ("printf '%s' -v x; echo $x", "$x"),
        ("export x; unset x; declare -p x; echo $x", "$x"),
        ("read -r line; echo $REPLY", "$REPLY"),
        ("echo ${BASH_REMATCH[1]}", "$BASH_REMATCH"),
        ('f() { note --text "$1 gets $50"; }; f Kim; f "$USER"', "$5 is never passed to f"),
        ('f() { local a=$1 b=$2; echo "$a$b"; }; f 1', "$2 is never passed to f"),
        ("bash -c 'echo $x'", "$x is never set"),
        ("x=1; seq 2 | xargs -I{} sh -c 'echo {} $x'", "export x first"),
        ("seq 2 | xargs -I{} sh -c 'echo $1' {}", "first argument is $0"),
        ("bash -c 'x=1'; echo $x", "$x"),
        ("trap 'echo $x' EXIT", "$x"),
        ('t=1; trap "echo $t" EXIT; echo $x', "$x"),
        ('echo "$x" || true', "$x"),
        (f'echo {"long " * 100} "$x"', 'long "$x"`'),
    ],
)
def test_a_variable_that_nothing_sets_stops_a_script_that_can_write(script, reason):
    result = TOOL.execute(f"note --text first\n{script}")
    assert (result.exit_code, result.calls, result.error.kind) == (2, [], "check")
    assert result.stderr.startswith("line 2: ")
    assert reason in result.stderr
    assert result.stderr.count("line 2: ") == 1


SET = r"""
echo $x; x=1
x+=1; echo $x
x[1]=1; echo ${x[1]}
x=1 true; echo $x
for x in 1; do echo $x; done
for ((x = 0; x < 2; x++)); do echo $x; done
IFS=, read -r -d '' -t "$RANDOM" a x; echo $a $x
read -ra x; echo $x
read x[0] 'y[1]'; echo $x $y
read; echo $REPLY
command read x; echo $x
mapfile -t x; readarray; echo $x $MAPFILE
printf -v x 1; printf -vy 1; printf -v "z[$x]" 1; echo $x $y $z
getopts a: x; echo $x $OPTARG $OPTIND
declare x; typeset -i y=1; readonly "z=$x"; export w=1; echo $x $y $z $w
f() { local x; echo $x; }
declare -n r=x; r=1; echo $x
: ${x:=1} ${y=1}; echo $x $y
: $((a = 1, b += 1, c++, --d, e[a] = 1, f <<= 1)); echo $a $b $c $d $e $f
let x=1 y++; echo $x $y
a=(1); echo ${a[i++]} $i
echo $((16#ff + 0xff + 10#$RANDOM))
declare -A m; m[key]=1; echo ${m[key]} $((m[key] + 1))
exec {x}>f; echo $x
sleep 0 & wait -n -p x; echo $x $!
trap 'x=1' USR1; echo $x
[[ a =~ a ]]; echo $BASH_REMATCH
echo $HOME $PWD $OLDPWD $RANDOM $LINENO $IFS $_ $0 $$ $? $- $# "$@" $* $REGION ${PIPESTATUS[0]} ${!BASH*}
set -- a; echo $1
set -e $USER; echo $1
f() { echo $1 $2; }; f 1; f 1 2
f() { echo $3; }; f $USER
f() { echo $1; }; g=f; f; $g 1
f() { echo $1; }; export -f f; f; xargs -n1 bash -c 'f "$1"' _
f() { echo $1; }
export x=1; bash -c 'echo $x'
x=1 bash -c 'echo $x'; env y=1 sh -c 'echo $y'
set -a; x=1; bash -c 'echo $x'
f() { echo $x; }; export -f f; bash -c 'x=1; f'
"""
TESTED_OR_QUOTED = r"""
echo ${x:-a} ${x-a} ${y:+"$y"} ${z:?} $z ${1:-}
[ -n "$x" ] && echo "$x"
test -v x && echo "$x"
[[ -v x || $y == a || z -gt 1 ]] && echo $x $y $z
case $x in a) echo $x;; esac
((x > 0)) && echo $x
[ $# -gt 0 ] && echo $1
f() { local b=$2; echo ${b:-none}; }; f 1
echo '$x' \$y "\$50" "5$" $'$z'; jq -n --arg x 1 "\$x"
"""
UNKNOWABLE = r"""
eval true; echo $x
source f; echo $x
. f; echo $x
n=x; read "$n"; echo $x
n=x; declare "$n=1"; echo $x
n=1; printf -v "x$n" 1; echo $x1
n=x; (($n = 1)); echo $x
f() { local -n r=$1; r=1; }; f x; echo $x
export $(cat f); echo $x
"""


@pytest.mark.parametrize("script", [*filter(None, (SET + TESTED_OR_QUOTED + UNKNOWABLE).splitlines())])
def test_what_may_be_set_or_is_tested_passes(script):
    assert TOOL.check(f"note --text first\n{script}").stderr == ""


def test_a_script_that_cannot_write_is_left_to_bash():
    assert TOOL.execute('get --id 1 > /dev/null; echo note "[$x]"').stdout == "note []\n"
    assert ScriptedTool.builder("shop").tool(READER, echo).build().execute('c=echo; $c "[$x]"').stdout == "[]\n"
    assert TOOL.execute("""echo 1 | xargs sh -c 'note --text a'; echo "$x" """).error.kind == "check"
