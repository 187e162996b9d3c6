"""The parser: the trees it builds, its errors and its limits. `tests/cases/syntax.cases` has what the trees do."""

import json
import random
import shutil
import subprocess
import time

import pytest

from shell.budget import Budget, Limits
from shell.errors import Abort, LimitExceeded, ParseError
from shell.scheduler import Scheduler
from shell.syntax import nodes, parse, parse_array, parse_commands, parse_quoted, parse_word
from shell.syntax.nodes import DoubleQuoted, Literal, Parameter, Quoted
from shell.syntax.printer import unparse, unparse_function
from tests.support.paths import SHARED

CONFORMANCE = SHARED / "conformance"


def idle():
    return Scheduler(Budget(Limits()))


def parsed(source, **limits):
    scheduler = Scheduler(Budget(Limits(**limits)))
    return scheduler.run(lambda: parse(source, scheduler))


def command(source):
    (only,) = parsed(source).commands
    return only


def parts(word):
    return command(f": {word}").words[1].parts


def bare(name):
    return Parameter(name, braced=False)


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("a*b", [Literal("a*b")]),
        ("''", [Quoted("")]),
        ('""', [Quoted("")]),
        ("""a'b'"c"\\d$'\\x65'$"f"g""", [Literal("a"), Quoted("bcdef"), Literal("g")]),
        ('"a\\b\\$$x"', [DoubleQuoted([Quoted("a\\b$"), bare("x")])]),
        ("$12$", [bare("1"), Literal("2$")]),
        ("@(a b|'c'|$x)", [Literal("@(a b|"), Quoted("c"), Literal("|"), bare("x"), Literal(")")]),
        ("a\rb\u00a0c", [Literal("a\rb\u00a0c")]),
        ("a#b", [Literal("a#b")]),
    ],
)
def test_words_keep_their_quoting(word, expected):
    assert parts(word) == expected


@pytest.mark.parametrize(
    ("text", "prefix", "name", "operator", "operands"),
    [
        ("#", "", "#", "", []),
        ("##", "#", "#", "", []),
        ("##1", "", "#", "#", ["1"]),
        ("#:-1", "", "#", ":-", ["1"]),
        ("!", "", "!", "", []),
        ("!a*", "!", "a", "*", []),
        ("!a@Q", "!", "a", "@Q", []),
        ("a//", "", "a", "//", [""]),
        ("a////_", "", "a", "//", ["/", "_"]),
        ("a/#b/", "", "a", "/#", ["b", ""]),
        ("a:b?1:2:3", "", "a", ":", ["b?1:2", "3"]),
        ("a[1]^^", "", "a", "^^", [""]),
    ],
)
def test_parameters(text, prefix, name, operator, operands):
    (part,) = parts(f"${{{text}}}")
    assert (part.prefix, part.name, part.operator) == (prefix, name, operator)
    assert [operand.source for operand in part.operands] == operands


@pytest.mark.parametrize(
    "word", ["${}", "${a b}", "${#a:-1}", "${a:}", "${a[]}", "${1[0]}", "${a*}", "${${a}}", "${é}"]
)
def test_bad_substitutions_wait_until_they_are_expanded(word):
    assert parts(word) == [nodes.BadSubstitution(word)]


def test_only_declarations_take_assignments_as_arguments():
    def kinds(source):
        return [type(word).__name__ for word in command(source).words[1:]]

    assert kinds("local -i a=1 b[2]+=3 c[4] 'd=5'") == ["Word", "Assignment", "Assignment", "Word", "Word"]
    assert kinds("command declare a=1 b=(2)") == ["Word", "Word", "Assignment"]
    assert kinds("echo a=1") == kinds("eval a=(1)") == ["Word"]
    assert command("a=").assignments[0].value.parts == []


def test_lists_are_grouped_by_precedence():
    first, second = command("a && b | c || d & e").commands
    assert [(operator, unparse(right)) for operator, right in first.command.rest] == [("&&", "b | c"), ("||", "d")]
    assert unparse(second) == "e"


def test_select_and_coproc_are_marked():
    assert command("select x in a; do b; done") == nodes.Unsupported("select", 1)
    assert command("\ncoproc name { a; }") == nodes.Unsupported("coproc", 2)


def test_commands_come_one_line_at_a_time():
    commands = parse_commands("a; b\n\nc\nfi", idle(), 10)
    assert unparse(next(commands)) == "a; b"
    assert next(commands).line == 12
    with pytest.raises(ParseError) as raised:
        next(commands)
    assert raised.value.line == 13


def test_text_met_at_run_time():
    assert parse_word("a; 'b'$c", idle()).parts == [Literal("a; "), Quoted("b"), bare("c")]
    assert parse_quoted("'$a' \"\\$", idle()).parts == [DoubleQuoted([Quoted("'"), bare("a"), Quoted("' \"$")])]
    plain, keyed = parse_array("(a [1 + 2]+=c)", idle())
    assert (plain.key, keyed.key.source, keyed.append, keyed.value.source) == (None, "1 + 2", True, "c")
    with pytest.raises(ParseError):
        parse_array("(a) b", idle())


def test_a_here_document_without_its_delimiter_is_a_warning():
    (warning,) = parsed("\ncat <<END\na\n  END\n").warnings
    assert "line 2" in warning and "`END`" in warning


@pytest.mark.parametrize(
    ("source", "line", "column", "message"),
    [
        ("a\n  if b; then\n c\n", 2, 3, "`if` has no closing `fi`"),
        ("if a\n b\nfi", 3, 1, "the `if` at line 1 needs `then` first"),
        ("while a; do\n if b; then c\ndone", 3, 1, "the `if` at line 2 needs `fi` first"),
        ("if a; then\nfi", 2, 1, "missing before it"),
        ("f() { a }", 1, 5, "only after a `;` or a newline"),
        ("a \\\n 'b\nc", 2, 2, "`'` has no closing `'`"),
        ('a "$(b', 1, 4, "`$(` has no closing `)`"),
        ("a ${b", 1, 3, "`${` has no closing `}`"),
        ("a |", 1, 4, "a command must follow"),
        ("a >\nb", 1, 4, "`>` needs a word"),
        ("[[ a b ]]", 1, 6, "needs an operator"),
        ("[[ -n ]]", 1, 7, "needs an operand"),
        ("for x in a do b; done", 1, 18, "for NAME in WORDS; do"),
        ("if a; then cat <<E\n E\nfi", 1, 1, "no line is exactly `E`"),
        ("cat <<E\nok\n`a\nE", 3, 1, "write <<'E'"),
        ("get_user(id=1, name='a b')", 1, 9, "write `get_user --id 1 --name 'a b'`"),
        ("u = get_user(id=1)", 1, 13, "write `u=$(get_user --id 1)`"),
        ("u=get_user(id=1)", 1, 11, "write `u=$(get_user --id 1)`"),
        ("a = (1 2)", 1, 5, "no blanks around `=`"),
        ("echo a (b)", 1, 8, "quote a parenthesis"),
        ("orders=$(list_orders())", 1, 23, "write `list_orders`"),
        ("list_orders() | jq .", 1, 15, "write `list_orders`"),
        ("list_orders()\necho done", 2, 1, "write `list_orders`"),
        ("! ; && a", 1, 5, "unexpected `&&`"),
    ],
)
def test_errors_say_where_and_why(source, line, column, message):
    with pytest.raises(ParseError) as raised:
        parsed(source)
    error = raised.value
    assert message in error.message
    assert (error.line, error.column, error.source_line) == (line, column, source.split("\n")[line - 1])


NESTINGS = [
    ("", "{ ", "a", "; }", ""),
    ("", "if a; then ", "a", "; fi", ""),
    ("", '"$(', "a", ')"', ""),
    ("", "x=($(", "a", "))", ""),
    ("", '${a:-"', "b", '"}', ""),
    ("", "$((", "1", "))", ""),
    ("", "$(declare a[", "1", "])", ""),
    ("[[ ", "( ! ", "a", " )", " ]]"),
]


@pytest.mark.parametrize(("before", "opener", "middle", "closer", "after"), NESTINGS)
def test_nesting_is_bounded_by_the_limit_alone(before, opener, middle, closer, after):
    source = before + opener * 600 + middle + closer * 600 + after
    assert len(parsed(source, max_depth=601).commands) == 1
    with pytest.raises(LimitExceeded, match="max_depth"):
        parsed(source)


def test_subshells_that_look_like_arithmetic_are_tried_once():
    assert isinstance(parts("$((" * 40 + "a" + ") )" * 40)[0].body, nodes.Subshell)


def test_long_chains_are_flat():
    assert len(command("a;" * 5000).commands) == 5000
    assert len(command("a|" * 4999 + "a").stages) == 5000
    assert len(command("a&&" * 5000 + "a").rest) == 5000
    assert len(command("[[ " + "a || " * 4999 + "a ]]").test.operands) == 5000
    function = command("f() if a; then b; " + "elif a; then b; " * 4999 + "fi")
    assert len(function.body.branches) == 5000
    assert len(unparse_function(function)) < 200_000


@pytest.mark.parametrize("unit", ["a\n", "a ", "$a", "\\\n"])
def test_the_deadline_holds_while_parsing(unit):
    budget = Budget(Limits(timeout=0))
    time.sleep(0.02)  # The clock of Windows ticks every 16 ms.
    with pytest.raises(Abort, match="timeout"):
        parse(unit * 5000, Scheduler(budget))


COMMANDS = [
    "a W",
    "x=( W [1]=W )",
    "if L then L else L fi",
    "while L do L done",
    "for i in W ; do L done",
    "for (( ; ; )) { L }",
    "case W in a | b ) L ;; ( c ) esac",
    "( L )",
    "{ L } > f",
    "[[ W == W && ( ! -f W || a ) ]]",
    "f ( ) { L }",
    "! a | b",
]
WORDS = ["a", "'q'", "$( L )", '"$( L )"', "<( L )"]
KEYWORDS = ["if", "then", "fi", "do", "done", "in", "esac", "function", "time", "!", "{", "}", "x=1"]
OPERATORS = [";", ";;", "&", "&&", "|", ">", "2>&1", "(", ")", "\n", "\\\n", "#", "'", '"']
# bash looks inside these only when it runs them.
READ_LATE = ["`", "${", "${a:-", "$((", "((", "))", "$[", "[[", "]]", "a[", "]", "<<E", "\nE\n", "$'", "\\", "@(", "=~"]


def generated(rng, template="L", depth=3):
    tokens = []
    for token in template.split(" "):
        if token == "L":
            tokens += generated(rng, rng.choice(COMMANDS) if depth else "a", depth - 1)
            tokens.append(rng.choice([";", "\n", "&"]))
        elif token == "W":
            tokens += generated(rng, rng.choice(WORDS) if depth else "a", depth)
        else:
            tokens.append(token)
    return tokens


def mutated(rng, extras):
    tokens = generated(rng, depth=2)
    start = rng.randrange(len(tokens))
    tokens[start : start + rng.randint(0, 1)] = rng.choices(extras, k=rng.randint(0, 2))
    return " ".join(tokens) + "\n"


def is_accepted(source):
    try:
        parsed(source)
    except ParseError as error:
        assert 1 <= error.column <= len(error.source_line) + 1, source
        return False
    return True


def test_damaged_scripts_give_only_syntax_errors():
    rng = random.Random(1)
    verdicts = [is_accepted(mutated(rng, KEYWORDS + OPERATORS + READ_LATE * 3)) for _ in range(3000)]
    assert 500 < sum(verdicts) < 2500


def test_printed_commands_parse_to_the_same_text():
    rng = random.Random(2)
    for _ in range(300):
        function = command(f"f() {{ {' '.join(generated(rng))} }}")
        text = unparse_function(function)
        assert unparse_function(command(text)) == text
        assert unparse_function(command(unparse(function))) == text


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_agrees_with_bash_on_what_is_valid():
    def bash_accepts(source):
        # At a few errors bash stops reading with status 0, so see that it echoes the last line.
        done = subprocess.run(["bash", "-nv"], input=f"{source}\n# end\n", capture_output=True, text=True)
        return not done.returncode and done.stderr.endswith("# end\n")

    if not bash_accepts("a $(case a in a) b;; esac)") or bash_accepts("a $(fi)"):
        pytest.skip("needs bash 5.2")
    rng = random.Random(3)
    sources = [mutated(rng, KEYWORDS + OPERATORS) for _ in range(400)]
    assert [source for source in sources if is_accepted(source) != bash_accepts(source)] == []


@pytest.mark.skipif(not CONFORMANCE.is_dir(), reason="needs the shared suites")
def test_accepts_the_conformance_scripts():
    lines = [line for path in CONFORMANCE.glob("*.jsonl") for line in path.read_text().split("\n") if line]
    refused = [script for line in lines if not is_accepted(script := json.loads(line)["script"])]
    # bash stops at an empty `[[ ]]` without a word, and with status 0.
    assert [script for script in refused if not script.startswith("[[ ]]")] == []
