"""awk's limits, refusals and messages, what its generated code may hold, and seeded programs."""

import random
import re
from pathlib import Path
from shlex import quote
from types import CodeType

import pytest

from shell import Limits, Shell
from shell.commands.awk import engine, match_cache, translation, trees

SMALL = Limits(max_memory=16 * 1024 * 1024, timeout=20)
WORDS = ["a", "b", "Foo", "x1", "1", "2", "3", "10", "-4", "2.5", "0", "007", "1e2", "3x", "é", "+5", "a/b", "nan"]
NUMBERS = ["0", "1", "2", "3", "10", "0.5", "2.25", "100", "-1", "1e3"]
STRINGS = ['"a"', '""', '"10"', '"Foo"', '"2"', '" "', '"x1"', '"<&>"']
REGEXES = ["/a/", "/^[0-9]+$/", "/o+|1/", "/^1/", "/[^ ]$/", "/x*/", "/ /", '"."', "/[^a]b/"]
TOKENS = """{ } { } ( ) ( ) [ ] ; ; ,
$ $1 a b f f( 1 2.5 1e999 "s" "%d%c%*s" "(" /x/ / = += ^= == < > >> | || && ! ~ ? : + -
* % ^ ++ -- in if else while for do break continue next nextfile exit return delete getline print printf function BEGIN
END BEGINFILE switch case default length substr( split( gsub( gensub( match( sprintf( asort( strftime( mktime( compl(
NF NR FS RS OFMT ARGV PROCINFO FIELDWIDTHS \\ " # @ é""".split()  # noqa: SIM905


def awk(program, feed="", options="", limits=None):
    return Shell(limits=limits).run(f"{feed and feed + ' | '}awk {options} {quote(program)}")


def expression(chance, depth, names=("t", "u", "lim")):
    def inner():
        return expression(chance, depth - 1, names)

    def pick(*choices):
        return chance.choice(choices)

    if depth <= 0 or chance.random() < 0.2:
        fields = ["$1", "$2", "$3", "$0", "$NF", "$5", "NF", "NR"]
        return pick(*pick(NUMBERS, STRINGS, fields, fields, names))
    return pick(
        lambda: f"({inner()} {pick('+', '-', '*')} {inner()})",
        lambda: f"({inner()} {pick('/', '%', '^')} {pick('2', '3', '7')})",
        lambda: f"({inner()} {pick('<', '<=', '==', '!=', '>=', '>')} {inner()})",
        lambda: f"({inner()} {pick('&&', '||')} {inner()})",
        lambda: f"({inner()} ({inner()}))",
        lambda: f"({pick('!', '-', '+')} {inner()})",
        lambda: f"({inner()} ? {inner()} : {inner()})",
        lambda: f"({inner()} {pick('~', '!~')} {pick(*REGEXES)})",
        lambda: f"({pick('$0', '$1', '$3')} ~ {pick(*REGEXES, 'lim', '(NR % 3)')})",
        lambda: f"({inner()} in known)",
        lambda: pick("(t++)", "(--u)", f"(t = {inner()})", f"(sums[{inner()}] += 2)", f"last[{inner()}]", "$(NF > 1)"),
        lambda: f"{pick('larger', 'tally')}({inner()}, {inner()})",
        lambda: f"{pick('length', 'toupper', 'tolower', 'int')}({inner()})",
        lambda: f"substr({inner()}, {inner()}{pick('', ', 2')})",
        lambda: f"index({inner()}, {pick(*STRINGS)})",
        lambda: f'sprintf("{pick("%d", "%5s", "%.2f", "%-4d|", "%g", "%.1s", "%x", "%e")}", {inner()})',
    )()


def statement(chance, depth):
    def value():
        return expression(chance, chance.randrange(3))

    def pick(*choices):
        return chance.choice(choices)

    def block():
        return "{ " + "; ".join(statement(chance, depth - 1) for _ in range(chance.randint(1, 2))) + " }"

    simple = [
        lambda: f"print {value()}, {value()}",
        lambda: "print",
        lambda: f'printf "%s|%d\\n", {value()}, {value()}',
        lambda: f"{pick('t', 'u', 'sum')} {pick('=', '=', '+=', '-=')} {value()}",
        lambda: f"{pick('sums', 'last')}[{value()}] {pick('=', '+=')} {value()}",
        lambda: pick("sum++", "sums[$1, $2]++", "next", "if (!last[$2]++) print", "if ($2 > lim) lim = $2"),
        lambda: pick(f"t = t ({value()})", f"last[$1] = last[$1] ({value()})", "delete last[$2]", "getline u"),
        lambda: f"${chance.randrange(6)} = {value()}",
        lambda: f"{pick('sub', 'gsub')}({pick(*REGEXES)}, {pick(*STRINGS)}{pick('', ', $2', ', t')})",
        lambda: f"t = split({value()}, parts, {pick(*STRINGS, '/1/')}); print parts[{pick('1', 't')}]",
        lambda: f"for (i = 1; i <= NF; i++) {pick('sums[$i]++', 'print $i', 't += $i', 'if ($i == 2) next')}",
    ]
    counter = f"n{depth}"
    jump = pick("break", "continue", "next", "sum++")
    compound = [
        lambda: f"if ({value()}) {block()}",
        lambda: f"if ({value()}) {block()} else if ({value()}) {block()} else {block()}",
        lambda: f"for ({counter} = 0; {counter} < 3; {counter}++) {{ if ({value()}) {jump}; {block()} }}",
        lambda: f"{{ {counter} = 0; do {{ {block()}; if ({value()}) {jump} }} while (++{counter} < 2) }}",
        lambda: (
            f'for (k in known) {{ switch ({value()}) {{ case 1: {block()}; case "a": {jump}; default: {block()}; break;'
            f" case /o/: {block()} }}; print k }}"
        ),
    ]
    return pick(*simple, *compound * depth)()


def rules_script(seed):
    """A script that runs random rules over random records, and shows all that they leave behind."""
    chance = random.Random(seed)
    separator, option = chance.choice([(" ", ""), (" ", ""), (",", "-F,"), ("::", "-F::"), (";", "-F'[;/]+'")])
    words, widths = chance.choice([WORDS, NUMBERS]), chance.choice([[4], [4], [0, 2, 3, 5]])
    lines = [separator.join(chance.choices(words, k=chance.choice(widths))) for _ in range(40)]
    rules = [
        f"{chance.choice(['', expression(chance, 2)])} {{ {statement(chance, depth)}; {statement(chance, 1)} }}"
        for depth in chance.choices([0, 0, 1, 2], k=chance.randint(1, 2))
    ]
    show = "; ".join(f"for (k in {name}) print k, {name}[k]" for name in ("sums", "last", "parts"))
    program = f"""BEGIN {{ known["a"]; known[2]; PROCINFO["sorted_in"] = "@ind_str_asc" }} {" ".join(rules)}
        function larger(a, b) {{ return a > b ? a : b }}
        function tally(a, b, own) {{ own[a] = b; sum++; return own[a] $2 }}
        END {{ print NR, NF, $0, t, u, sum, lim, i; {show} }}"""
    data = "\n".join(lines)
    return f"awk {option} -v lim=2 {quote(program)} <<'END'\n{data}\nEND\n"


def mangled_program(seed):
    chance = random.Random(seed)
    if chance.random() < 0.4:
        return " ".join(chance.choices([*TOKENS, "\n"], k=chance.randint(1, 12)))
    words = f"function f(a, b) {{ return a }} {{ {statement(chance, 1)} }}".split()
    for _ in range(chance.randint(1, 2)):
        place = chance.randrange(len(words))
        words[place : place + chance.randrange(2)] = chance.choices(TOKENS, k=chance.randrange(3))
    return " ".join(words)


def code_objects(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def test_shortcuts_give_what_the_general_way_gives(monkeypatch):
    scripts = [rules_script(seed) for seed in range(120)]
    monkeypatch.setattr(match_cache, "_MOST_TEXTS", 0)
    with_shortcuts = [Shell(limits=SMALL).run(script) for script in scripts]
    monkeypatch.setattr(engine, "_cache", {})
    monkeypatch.setattr(trees, "_MOST_WITH_SHORTCUTS", 0)
    monkeypatch.setattr(match_cache, "_SMALLEST_BATCH", 10**9)
    for script, result in zip(scripts, with_shortcuts, strict=True):
        assert result.error or result == Shell().run(script), script
    assert sum(result.exit_code == 0 for result in with_shortcuts) > 100


def test_script_text_reaches_generated_code_only_as_data(monkeypatch):
    compiled = []
    monkeypatch.setattr(engine, "_cache", {})
    monkeypatch.setattr(
        translation, "function_from", lambda tree: compiled.append(trees.function_from(tree)) or compiled[-1]
    )
    program = r"""
        function __import__(__class__, lambda) { lambda[__class__]; return __class__ "{rt.context}" }
        function fail(None) { return None }
        { __builtins__ = "\"); raise SystemExit #"; rt = "'''\n"; v0 = "%(rt)s" }
        { t1 = "X"; unset = fail("ok") }
        /__globals__|\)/ || !__dict__ { print __builtins__, rt v0, t1, __import__(unset), breakpoint }
        { printf "{rt}%s\n", $1 }"""
    result = awk(program, "echo 'eval(1)'", "-v breakpoint=__code__")
    assert result.stdout == "\"); raise SystemExit # '''\n%(rt)s X ok{rt.context} __code__\n{rt}eval(1)\n"
    for seed in range(50):
        Shell(limits=SMALL).run(rules_script(seed))

    sources = "".join(path.read_text() for path in Path(trees.__file__).parent.glob("*.py"))
    ours = {*re.findall(r"\w+", sources), *trees.HELPERS} - {"__builtins__"}
    assert len(compiled) == 51
    for function in compiled:
        assert function.__globals__["__builtins__"] == {}
        for code in code_objects(function.__code__):
            assert set(code.co_names) <= ours
            for name in (code.co_name, *code.co_varnames, *code.co_cellvars, *code.co_freevars):
                assert name in ours or re.fullmatch(r"[fprstv][0-9]+|<lambda>", name)
    assert ours.isdisjoint(("__import__", "__class__", "__globals__", "breakpoint", "SystemExit"))


def test_mangled_programs_fail_cleanly():
    statuses = set()
    for seed in range(1500):
        result = awk(mangled_program(seed), "echo 1 a 3", limits=Limits(max_steps=2000))
        assert result.error is None or result.error.kind == "limit", mangled_program(seed)
        statuses.add(result.exit_code)
    assert {0, 1, 2} <= statuses


@pytest.mark.parametrize(
    "program",
    [
        "BEGIN { while (1); }",
        "BEGIN { do x++; while (1) }",
        "function f(n) { if (n) { f(n - 1); f(n - 1) } } BEGIN { f(50) }",
        "BEGIN { for (i = 0; i < 200; i++) a[i]; for (j in a) for (k in a); }",
        "{ for (i = 0; i < 9; i++) s += i }",
        "BEGIN { ARGC = 1e18 } 1",
    ],
)
def test_loops_and_calls_are_steps(program):
    assert "max_steps" in awk(program, "seq 5000", limits=Limits(max_steps=10_000)).stderr


def test_records_are_not_steps():
    assert awk("{ s += $1 } END { print s }", "seq 5000", limits=Limits(max_steps=100)).stdout == "12502500\n"


@pytest.mark.parametrize(
    "program",
    [
        'BEGIN { s = "x"; while (1) s = s s }',
        'BEGIN { s = "x"; while (1) s = "y" s s s }',
        'BEGIN { a[1] = "x"; while (1) a[1] = a[1] a[1] }',
        'BEGIN { s = "x"; while (1) s = sprintf("%s%s", s, s) }',
        'BEGIN { s = "xx"; while (1) gsub(/x/, s, s) }',
        'BEGIN { s = "xx"; while (1) s = gensub(/.+/, "&&&", "g", s) }',
        'BEGIN { printf "%2000000000d", 1 }',
        'BEGIN { x = sprintf("%*s", 1e12, "") }',
        'BEGIN { x = sprintf("%.999999999f", 1) }',
        'BEGIN { OFMT = "%999999999f"; print 0.5 }',
        "BEGIN { $1e9 = 1 }",
        "BEGIN { NF = 1e300 }",
        'BEGIN { OFS = sprintf("%10000s", ""); NF = 10000; print }',
        "BEGIN { while (1) a[i++] }",
        "BEGIN { while (1) a[i++][1]++ }",
        'BEGIN { s = sprintf("%1000000s", ""); while (1) a[i++] = substr(s, 2) }',
        'BEGIN { s = sprintf("%1000000s", ""); split(s, a, "") }',
        'BEGIN { s = sprintf("%1000000s", ""); x = ' + "substr(s, 2) " * 5000 + "}",
        'function f(s) { f(s "x") } BEGIN { f(sprintf("%1000000s", "")) }',
        'function f(s, n) { s = s "x"; if (n < 40) f(s, n + 1) } BEGIN { f(sprintf("%1000000s", "")) }',
        "function f(own) { while (1) own[i++] } BEGIN { f() }",
        'function f(own) { while (1) own = own "0123456789" sprintf("%999s", "") } BEGIN { f() }',
        "function f() { for (k in a) f() } BEGIN { while (i < 20000) a[i++]; f() }",
        'BEGIN { while (1) printf "" > ("f" i++) }',
        "{ a[NR] = $0 }",
        "{ s = s $0 }",
        'BEGIN { RS = "never" } 1',
    ],
    ids=lambda program: program[:70],
)
def test_memory_is_limited(program):
    assert "max_memory" in awk(program, f"yes {'y' * 50}", limits=SMALL).stderr


def test_freed_memory_does_not_count():
    program = 'BEGIN { s = sprintf("%100000s", ""); for (i = 0; i < 2000; i++) { a[i] = s i; delete a[i] }; print i }'
    assert awk(program, limits=SMALL).stdout == "2000\n"


@pytest.mark.parametrize("program", ["0", "{ while (getline > 0); }", '{ x = ($0 $0 $0 "!") ~ /^(y+y+)+\\1$/ }'])
def test_the_deadline_holds_and_keeps_output(program):
    result = awk('BEGIN { print "kept" }' + program, f"yes {'y' * 50}", limits=Limits(timeout=0.3, max_steps=10**9))
    assert (result.stdout, result.error.kind) == ("kept\n", "timeout")


@pytest.mark.parametrize(
    "program",
    [
        "function f() { f() } BEGIN { f() }",
        "function f() { return " + "-(1 + " * 30 + "f()" + ")" * 30 + " } BEGIN { f() }",
        "BEGIN { x = " + "(" * 5000 + "1" + ")" * 5000 + " }",
        "BEGIN " + "{" * 5000 + "}" * 5000,
        "BEGIN { x = " + "$" * 5000 + "0 }",
        "BEGIN { x = " + "2 ^ " * 5000 + "1 }",
        'function by(i, v, j, w) { asort(a, b, "by") } BEGIN { a[1]; a[2]; by() }',
    ],
    ids=lambda program: program[:40],
)
def test_depth_is_limited(program, monkeypatch):
    # The runner reports a RecursionError as the same limit, which would hide one.
    monkeypatch.setattr("shell.runner.RecursionError", type("Never", (Exception,), {}), raising=False)
    assert "max_depth" in awk(program).stderr


def test_a_raised_depth_limit_can_be_used():
    program = "function sum(n) { return n ? n + sum(n - 1) : 0 } BEGIN { print sum(3000) }"
    assert awk(program, limits=Limits(max_depth=5000)).stdout == "4501500\n"


def test_long_chains_are_not_deep():
    chains = [" + ".join(["1"] * 3000), " && ".join(["1"] * 3000), "length(" + ' "a"' * 3000 + ")"]
    branches = " else ".join(f"if (n == {n}) print {n};" for n in range(3000))
    assert awk(f"BEGIN {{ print {', '.join(chains)}; n = 2999; {branches} }}").stdout == "3000 1 3000\n2999\n"


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("BEGIN { " + "while (!n++) " * 25 + "print }", "loops and switches nest too deeply"),
        ("BEGIN { x = " + "!" * 3000 + "1 }", "the program nests too deeply"),
        ("BEGIN { x = 1" + " ~ 1" * 3000 + " }", "the program nests too deeply"),
        ("{ " + "a[$1]++; " * 10000 + "}", "the program is too large"),
        ("BEGIN { " + "".join(f"v{n};" for n in range(10000)) + "}", "the program is too large"),
        ("".join(f"function f{n}() {{ v{n}++ }}" for n in range(1000)), "the program is too large"),
    ],
    ids=lambda text: text[:30],
)
def test_what_python_cannot_compile_soon_is_refused(program, message):
    result = awk(program, limits=Limits(max_depth=5000))
    assert (result.exit_code, result.stderr) == (1, f"awk: error: {message}\n")


def test_nesting_up_to_the_default_depth_runs():
    loops = "".join(f"for (i{n} = 0; i{n} < 1; i{n}++) " for n in range(16))
    program = f"{{ {loops} print {'int(1 + ' * 35}$1{')' * 35}; {'if ($1) ' * 90} print {'- ' * 4}$1 }}"
    assert awk(program, "echo 7").stdout == "42\n7\n"


@pytest.mark.parametrize(
    ("program", "options", "named"),
    [
        ('@include "lib"', "", "@include"),
        ('@load "time"', "", "@load"),
        ("BEGIN { r = @/a/ }", "", "@/"),
        ('BEGIN { print 1 |& "cat" }', "", "|&"),
        ('BEGIN { getline < "/inet/tcp/0/example.invalid/1" }', "", "/inet"),
        ("BEGIN { print a::b }", "", "namespaces"),
        ('BEGIN { print SYMTAB["x"] }', "", "SYMTAB"),
        ('BEGIN { print dcgettext("x") }', "", "dcgettext"),
        ("1", "-M", "-M"),
        ("1", "--bignum", "--bignum"),
    ],
)
def test_what_is_unsupported_is_named(program, options, named):
    result = awk(program, options=options)
    assert result.exit_code
    assert named in result.stderr
    assert "supported" in result.stderr


def test_a_syntax_error_shows_its_place():
    result = awk("BEGIN {\n  x = 1 +* 2\n}")
    assert result.stderr == "awk: line 2: syntax error: unexpected `*'\n    x = 1 +* 2\n           ^\n"


def test_a_fatal_error_names_its_record():
    result = awk("{ print 6 / (150 - $1) }", "seq 300")
    assert result.stdout.count("\n") == 149
    assert result.stderr == "awk: (FILENAME=- FNR=150) fatal: division by zero attempted\n"


def test_a_program_file_may_have_a_byte_order_mark_and_crlf():
    script = r"printf '\357\273\277BEGIN {\r\n  print 1, \\\r\n 2\r\n}\r\n' > p.awk; awk -f p.awk"
    assert Shell().run(script).stdout == "1 2\n"


def test_a_cached_program_starts_afresh():
    script = (
        """for n in 1 2; do seq 3 | awk '/2/, /9/ { a[NR]; n++; OFS = OFS "-" } END { print n, length(a) }'; done"""
    )
    assert Shell().run(script).stdout == "2 --2\n" * 2


def test_the_host_environment_is_hidden(monkeypatch):
    monkeypatch.setenv("HOST_ONLY", "1")
    assert awk('BEGIN { print ("HOST_ONLY" in ENVIRON) }').stdout == "0\n"


def test_csv_as_a_spreadsheet_saves_it_reads_like_clean_csv():
    script = r"""printf '\xef\xbb\xbf"id",n\r\n1,"a\r\nb"\r\n' > f; awk --csv '{ print $1, length($2) }' f f"""
    assert Shell().run(script).stdout == "id 1\n1 3\n" * 2


def test_csv_in_utf_16_is_refused():
    result = Shell().run("echo 1,2 | iconv -t UTF-16 | awk --csv '{ s += $2 } END { print s }'")
    assert (result.stdout, result.exit_code) == ("", 2) and "iconv -f UTF-16" in result.stderr


def test_a_csv_quote_that_would_swallow_the_later_records_is_an_error():
    result = Shell().run(r"""printf '27" screen,5\ncable,2\n' | awk --csv '{ s += $2 } END { print s }'""")
    assert (result.stdout, result.exit_code) == ("", 2)
    assert "a quote is never closed" in result.stderr


def test_csv_lines_that_end_in_cr_alone_are_an_error():
    result = Shell().run(r"""printf '"a",1\rb,2\r' | awk --csv '{ print $2 }'""")
    assert (result.stdout, result.exit_code) == ("", 2)
    assert "CR alone" in result.stderr
