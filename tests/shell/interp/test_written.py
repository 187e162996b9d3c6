import pytest

from shell import Shell, is_spelled_out, written_arguments


def show(context, args):
    """Each argument's pieces, with an expansion as <source=value>."""
    for argument in written_arguments(context):
        pieces = (each if isinstance(each, str) else f"<{each.source}={each.value}>" for each in argument.pieces)
        context.stdout.write(f"[{''.join(pieces)}]")
    return 0


def dry(context, args):
    return int(not is_spelled_out(context, "--dry-run"))


SHELL = Shell(commands={"show": show, "dry": dry})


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


@pytest.mark.parametrize(
    ("script", "is_spelled"),
    [
        ("dry $none --dry-run", True),
        ("echo 1 | xargs -I{} sh -c 'dry {} --dry-run'", True),
        ("dry", False),
        ('x=--dry-run; dry "$x"', False),
        ('x=--dry-run; dry "$x" --dry-run', False),
        ("echo --dry-run | xargs dry", False),
        ('x=--dry; eval "dry $x-run"', False),
    ],
)
def test_whether_an_argument_is_spelled_out(script, is_spelled):
    assert SHELL.run(script).exit_code == 0 if is_spelled else SHELL.run(script).exit_code in (1, 123)
