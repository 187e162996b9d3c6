import pytest

from shell import Budget, Limits, Scheduler, script_may_run, survey_script
from shell.survey import may_run
from shell.syntax import nodes, parse

MAY = r"""
delete --id 1
echo "$(delete)"
cat <(delete)
echo "${x:-$(delete)}"
for i in 1; do [[ $(delete) ]]; done
g() { delete; }; g
/usr/bin/delete
xargs -n1 -P "$n" delete --id
xargs -P $n -I{} timeout -s KILL 5 env -u A B="$b" delete {}
xargs --max-args=1 delete
xargs env
xargs -I{} sh -c '{}'
xargs -I{} bash -eo pipefail -c 'get {}; delete {}'
xargs -I{} sh -c "get $x"
xargs sh -c
timeout $rest
command -p delete
exec delete
builtin eval delete
find . -exec echo {} \; -exec delete --id {} +
find . "${actions[@]}"
awk '{ system("delete --id " $1) }'
awk '{ system("echo " $1 "; delete") }'
awk '{ system($0) }'
awk '{ print | "delete" }'
awk '{ c = "get"; c | getline x }'
awk "{ system(\"delete $x\") }"
awk -f program.awk
awk "$program"
sed 's/^/delete /e'
sed -n '1e delete'
sed e
split --filter=delete
mapfile -C delete -c 1
trap 'delete' EXIT
trap "$code" EXIT
eval 'delete --id $i'
eval "$code"
bash -c 'if'
bash script.sh
echo delete | bash
source script.sh
./script.sh
$tool --id 1
"""
MAY_NOT = r"""
echo delete
[ "$a" = delete ] && :
jq .delete
get --name delete | grep delete
xargs -I{} sh -c 'get --id {}'
xargs -P $n -n 1 get --id
xargs -I{} bash -c 'get "$1"' _ {}
xargs
timeout "$t" get delete
env A="$a" get
command -v delete
find "$dir" -name delete -exec get {} \;
awk -F'|' '/a|b/ || $1 ~ /delete|c/ { print "x|y" }'
awk '{ print | "sort -n" }'
awk '{ system("get --id " $1) }'
awk 'BEGIN { while (("get " x | getline line) > 0) print line }'
awk "{ print $n }"
sed -e 's/delete/the end/' -e "s/a/$b/g"
trap 'rm -f "$t"' EXIT
trap - EXIT
eval 'echo delete'
bash --version
"""


def answers(source, functions=""):
    scheduler = Scheduler(Budget(Limits()))
    script = parse(source, scheduler)
    bodies = {each.name: each.body for each in parse(functions, scheduler).commands}
    whole = survey_script(parse(f"{functions}\n{source}", scheduler), scheduler.budget)
    return (
        may_run(nodes.Sequence(script.commands), bodies, "delete".__eq__, scheduler),
        script_may_run(whole, "delete".__eq__, scheduler),
    )


@pytest.mark.parametrize("source", MAY.strip().splitlines())
def test_code_that_may_run_a_command(source):
    assert answers(source) == (True, True)


@pytest.mark.parametrize("source", MAY_NOT.strip().splitlines())
def test_code_that_cannot_run_a_command(source):
    assert answers(source) == (False, False)


def test_only_the_functions_that_are_called_count():
    functions = "a() { b; a; }\nb() { delete; }\nc() { c; get; }"
    assert answers("a", functions)[0]
    assert answers("xargs bash -c 'a \"$@\"' _", functions)[0]
    assert not answers("c", functions)[0]
    assert answers("c", "command_not_found_handle() { delete; }")[0]


def test_a_long_chain_of_functions_is_followed():
    functions = "\n".join(f"f{n}() {{ f{n + 1}; }}" for n in range(2000))
    assert answers("f0", functions + "\nf2000() { delete; }")[0]
