import pytest

from shell import Shell, written_arguments


def show(context, args):
    """Each argument's pieces, with an expansion as <source=value>."""
    for argument in written_arguments(context):
        pieces = (each if isinstance(each, str) else f"<{each.source}={each.value}>" for each in argument.pieces)
        context.stdout.write(f"[{''.join(pieces)}]")
    return 0


SHELL = Shell(commands={"show": show})


@pytest.mark.parametrize(
    ("script", "shown"),
    [
        ("""x=; show '' "$x" a"b" --k=$x""", "[][<$x=>][ab][--k=<$x=>]"),
        ('''a=1; show "$a and $(echo 2)!" "x$(echo y)z"''', "[<$a=1> and <$(…)=None>!][x<$(…)=y>z]"),
        ("""f() { show "$1$2" ''; }; f a b""", "[<$1=a><$2=b>][]"),
        ("""a=(p ''); show "${a[@]}" --k '' $none ''""", "[<${a[@]}=p>][<${a[@]}=>][--k][][]"),
        ('''x=old y=1; x=new show "$x $y"''', "[<$x=None> <$y=None>]"),
        ("echo v | xargs -I % timeout 5 show 'a % b' ''", "[a <%=v> b][]"),
        ("echo v | xargs show ''", "[][<xargs's input=v>]"),
        (r"touch f; find f -exec show {} '' \;", "[<{}=f>][]"),
        ("c=show; env A=1 $c ''", "[]"),
        ("""x=; eval "show --a '$x' --b ''" """, "[--a][<=>][--b][]"),
        ("""echo null | xargs -I{} sh -c 'show --a {} --b null'""", "[--a][<=null>][--b][null]"),
        ("""echo "$(show '' "$(echo)")" | tr -d '\\n'""", "[][<$(…)=>]"),
        ("""echo | show '' "$(echo a | cat)" <<< "$(echo b)" | cat""", "[][<$(…)=a>]"),
    ],
)
def test_arguments_as_written(script, shown):
    assert SHELL.run(script).stdout == shown
