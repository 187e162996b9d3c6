"""Seeded random scripts, compared with real bash and the GNU tools.

    python -m tests.support.generator [SCRIPTS [FIRST_SEED]]

A script is a batch of one-line probes, each in a subshell of its own, so a difference names its line.

It steers around these bugs of bash 5.2, which are not copied:

- Within the operand of `${x-word}`, a list is joined or split by whim, and inner quotes are lost: `"{a,b}"`
  is expanded, and `"$e"a` reads `$ea`.
- A backslash that ends an unquoted value cancels the quoting of what follows it in a glob.
- In an assignment, `${a[@]#x}` and `${!a[@]}` are joined by IFS, though `${a[@]}` is joined by blanks.
- With an empty IFS, an unquoted `${a[@]#x}` is one field, and can leak a \\001 byte.
- A slice of an associative array is off by one with a negative offset, and is not empty with a length of 0.
- Beside `$@` in the same double quotes, `${a[*]#x}` and its kin are split.
- With an empty IFS, `v=$(echo ${a[*]})` joins the elements as if they were what is assigned.
- `${x/?(a)/b}` does not match an empty value.
- `declare` drops the value of a local that it turns into an array, and `declare -g` can assign to a local.
"""

import random
import re
import sys

from shell import Shell
from tests.support.oracle import run_real

PROBES_PER_SCRIPT = 40
FUNCTION_DEPTH = 2
PRELUDE = """show() { printf '<%s>' "$@"; }
touch a ab b.c 'x y' .h
s='a b  c' t=' a:b::c ' p='a*' e= n=3 m=-2 i=3 w=abcABC.tar.gz q="it's \\"q\\" \\\\z" ref=w; unset u
arr=(one 'two words' '' '*') sparse=([2]=b [5]=e [9]=i); declare -A map=([k]='v 1'); set -- p1 'p 2' ''
"""
SCALARS = ["s", "t", "p", "e", "n", "w", "q", "u", "1", "2", "3", "4", "arr[1]", "arr[-1]", "sparse[3]", "map[k]"]
LISTS = ["@", "*", "arr[@]", "arr[*]", "sparse[@]", "map[@]", "none[@]"]
PATTERN_ATOMS = ["a", "b", "c", "A", ".", "*", "*", "?", "[ab]", "[!a]", "[a-c]", "[[:upper:]]", "\\ ", '"*"', "$p"]
PATTERN_ATOMS += ['"$p"', "@(a|b)", "+([a-z])", "?(.)", "*(a|bc)", ":", "\\*"]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.in_operand = False
        self.list_operators = True

    def pick(self, *choices):
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def some(self, make, most, between=""):
        return between.join(make() for _ in range(self.random.randint(1, most)))

    def pattern(self):
        return self.some(lambda: self.pick(*PATTERN_ATOMS), 3)

    def operand(self, depth):
        outer, self.in_operand = self.in_operand, True
        word = self.word(depth)
        self.in_operand = outer
        return re.sub(r"\$([sen])", r"${\1}", word)

    def replacement(self):
        search = self.pick("/", "//", "/#", "/%") + self.pattern().replace("?(.)", ".")
        return search + self.pick("", "/X", "/[&]", '/"&"', "/$n", "/ ")

    def parameter(self, depth):
        name = self.pick(*SCALARS) if self.in_operand else self.pick(*SCALARS, *LISTS)
        offsets = ["1", "2", "i", "9"] + [" -1", "(-2)"] * (name != "map[@]")
        lengths = ["", ":1", ":2"] + [":0", ":-1"] * (name != "map[@]")
        operator = self.pick(
            "",
            "",
            lambda: self.pick("-", ":-", "+", ":+") + self.operand(depth - 1),
            lambda: "" if "*" in name else self.pick("#", "##", "%", "%%") + self.pattern(),
            lambda: "" if "*" in name else self.replacement(),
            lambda: f":{self.pick(*offsets)}{self.pick(*lengths)}",
            lambda: "" if "*" in name else self.pick("^", "^^", ",,", "^^[ab]", "@Q", "@U"),
        )
        if name in LISTS and not self.list_operators:
            operator = ""
        lists = [] if self.in_operand else ["$@", "$*", *["${!sparse[@]}"] * self.list_operators]
        return self.pick(*[f"${{{name}{operator}}}"] * 8, f"${{#{name}}}", "${!ref}", "$s", *lists)

    def expansion(self, depth):
        if depth <= 0:
            return self.pick("$s", "$e", "${w}", "$n")
        return self.pick(
            *[lambda: self.parameter(depth)] * 5,
            lambda: f"$(echo {(self.word if self.list_operators else self.operand)(depth - 1)})",
            lambda: f"$(( {self.arithmetic(1)} ))",
        )

    def word(self, depth=2):
        def quoted_part():
            braces = "a,b" if self.in_operand else "{a,b}"
            return self.pick("a", " ", "*", "\\$", "\\\\", "\\n", braces, *[lambda: self.expansion(depth)] * 4)

        def part():
            plain = self.pick("x", "-", ":", "*", "a?", "\\ ", "\\*", "''", '""', "'a  $s'", "$'\\t\\x41'")
            return self.pick(plain, lambda: f'"{self.some(quoted_part, 3)}"', lambda: self.expansion(depth))

        return self.some(part, 3)

    def arithmetic(self, depth=3):
        if depth <= 0:
            return self.pick(
                "0", "1", "2", "7", "010", "0xff", "3#12", "n", "m", "u", "$n", "${#s}", "9223372036854775807"
            )

        def operand():
            return self.arithmetic(depth - self.random.randint(1, 2))

        binary = [*"+-*/%<>&|^,", "<=", ">=", "==", "!=", "&&", "||"]
        return self.pick(
            *[lambda: f"{operand()} {self.pick(*binary)} {operand()}"] * 4,
            lambda: f"({operand()}) {self.pick('**', '<<', '>>')} {self.pick('0', '2', 'n', '40')}",
            lambda: f"{self.pick('-', '!', '~', '+')} ({operand()})",
            lambda: f"{operand()} ? {operand()} : {operand()}",
            lambda: f"({self.pick('n', 'v', 'ints[1]')} {self.pick('=', '+=', '*=', '%=', '^=')} {operand()})",
            lambda: self.pick("n++", "--m", "ints[n]++"),
        )

    def fields(self):
        setting = self.pick("", "", "", "IFS=:; ", "IFS=': '; ", "IFS=; ", "set -f; ", "shopt -s nullglob; ")
        braces = self.pick("", "", "", "", "{a,b}", "{1..3}", '{,"$s"}')
        assigns = self.pick(False, True)
        self.list_operators = setting != "IFS=; " and not (assigns and "IFS" in setting)
        return setting + (f'v={self.word()}; show "$v"' if assigns else f"show {self.word()}{braces}")

    def braces(self, depth=2):
        def group():
            return "{" + self.some(lambda: self.pick("", lambda: self.braces(depth - 1)), 2, ",") + ",z}"

        sequences = ["{1..3}", "{c..a}", "{08..11..2}", "{2..-2..3}"]
        return self.some(lambda: self.pick("a", "-", "\\,", "'{'", "${n}", '"$s"', *sequences, *[group] * 4 * depth), 2)

    def statement(self, depth):
        """Something that changes the variable `x`."""
        value = self.pick("1", "2+3", "aB", "''", '"$x"')
        items = self.some(lambda: self.pick("4", "Cd", "[2]=5", "[0]+=6", '"${x[@]}"'), 3, " ")
        assignment = self.pick(f"={value}", f"+={value}", f"=({items})", f"+=({items})")
        is_global = depth == FUNCTION_DEPTH
        option = self.pick("", "", "-i ", "-u ", "-l ", "-x ", "+x ", "+i ", *["-a ", "-g "] * is_global)
        declared = assignment if is_global else assignment.replace("+=(", "=(")
        return self.pick(
            f"x{assignment}",
            f"x[{self.pick('0', '1', '5')}]{self.pick('=', '+=')}{value}",
            *[f"declare {option}x{self.pick('', declared)}"] * 2,
            self.pick("unset x", "unset 'x[0]'", "unset 'x[2]'", "export -n x", "read x <<< eF", "(( x++ ))"),
            *[lambda: f"f{depth}() {{ {self.statements(depth - 1)}; }}; f{depth}"] * depth,
        )

    def statements(self, depth=FUNCTION_DEPTH):
        return self.some(lambda: f"{self.statement(depth)}; declare -p x", 3, "; ")

    def matching(self):
        subject = self.pick("$w", "$s", "a", "ab", "''", "b.c", "'a*'")
        return self.pick(
            lambda: f"[[ {subject} == {self.pattern()} ]]",
            lambda: f"case {subject} in {self.pattern()}) echo 1;; {self.pattern()}) echo 2;; esac",
            lambda: f"show {self.pattern()} !({self.pattern()})",
        )

    def reading(self):
        line = self.some(lambda: self.pick("a", "b", " ", " ", ":", ":", "\\\\", "\\t"), 8)
        read = f"IFS={self.pick(*[':', repr(': '), repr(' '), ''])} read {self.pick('', '-r', '-n 4', '-d :')}"
        return (
            f"printf '{line}\\n' | {{ {read} {self.pick('x', 'x y', 'x y z', '-a x')}; "
            + 'show $? "${x[@]}" "$y" "$z"; }'
        )

    def printf(self):
        letter = self.pick(*"sdixXoufeEgGcbq")
        flags = self.some(lambda: self.pick("", "", "-", "0", "+", " ", "#"), 2)
        size = self.pick("", "3", "12") + self.pick("", "", ".0", ".3")
        numbers = ["0", "42", "-7", "0x1f", "010", '"\'a"', "''", "1e3", "2.5", "-0.125", "123456.789", "x"]
        values = self.some(lambda: self.pick(*numbers, '"$s"', "'a\\tb'"), 3, " ")
        return f"printf '[%{flags}{size}{letter}]' {values}"

    def redirection(self):
        choices = [
            ">f",
            ">>f",
            "2>g",
            "2>&1",
            ">&2",
            "&>f",
            "3>g",
            "3>&1",
            ">&3",
            "2>&3",
            "3>&-",
            "<f",
            "<<<in",
            ">/dev/null",
        ]
        redirects = self.some(lambda: self.pick(*choices), 3, " ")
        body = self.pick("{ echo o; echo e >&2; }", "echo o", '(read -r l; echo "$l")')
        keep = "grep -v 'line [0-9]*:'"
        return f'echo old >f; : >g; {{ {body} {redirects}; echo "[$?]"; }} 2>&1 | {keep}; cat f g | {keep}'

    def awk_expression(self, depth=3):
        if depth <= 0:
            return self.pick("1", "2.5", "0", "1e3", '"10"', '"a"', '""', "$1", "$2", "$3", "$4", "NF", "unset")

        def operand():
            return self.awk_expression(depth - self.random.randint(1, 2))

        return self.pick(
            *[lambda: f"({operand()} {self.pick('+', '-', '*', '<', '==', '>=', '&&', '||', '')} {operand()})"] * 4,
            lambda: f"({operand()} {self.pick('/', '%')} {self.pick('3', '0.7')})",
            lambda: f"({self.pick('!', '-', '+')}{operand()})",
            lambda: f"({operand()} ? {operand()} : {operand()})",
            lambda: f"{self.pick('length', 'int', 'toupper')}({operand()})",
            lambda: f"substr({operand()}, {self.pick('0', '1', '2')}, {self.pick('1', '3')})",
            lambda: f'sprintf("%{self.pick("d", "5s", ".2f", "g")}", {operand()})',
            lambda: f"({operand()} ~ /{self.pick('^1', '[a-z]+$', '0|5')}/)",
        )

    def probe(self):
        return self.pick(
            *[self.fields] * 5,
            self.matching,
            self.statements,
            lambda: f"show {self.braces()}",
            self.reading,
            self.printf,
            self.redirection,
            lambda: f'show $(( {self.arithmetic()} )) "$n" "$m" "$v" "${{ints[@]}}"',
            lambda: f"echo '10 9.0 abc 1e1' | awk '{{ print {self.awk_expression()} }}'",
        )


def script_of(probes):
    lines = [f'( {probe} ) 2>/dev/null; echo " status $?"; rm -f f g; echo ====' for probe in probes]
    return "shopt -s extglob\n" + PRELUDE + "\n".join(lines) + "\n"


def differences(seed):
    """Each probe of this seed's script on which we differ, with bash's output and ours."""
    generator = Generator(seed)
    probes = [generator.probe() for _ in range(PROBES_PER_SCRIPT)]
    script = script_of(probes)
    real, ours = run_real(script)[0].split("====\n"), Shell().run(script)
    assert len(real) == len(probes) + 1, f"bash did not finish the script of seed {seed}"
    outputs = (ours.stdout.split("====\n") + [ours.stderr] * len(probes))[: len(probes)]
    return [(probe, want, got) for probe, want, got in zip(probes, real, outputs, strict=False) if want != got]


def main(count=100, first=0):
    found = [difference for seed in range(first, first + count) for difference in differences(seed)]
    for probe, want, got in sorted(found, key=lambda difference: len(difference[0])):
        print(f"{probe}\n  bash {want!r}\n  ours {got!r}")
    print(f"{len(found)} of {count * PROBES_PER_SCRIPT} probes differ")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
