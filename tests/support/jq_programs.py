"""Random jq programs, and inputs for them."""

from shell import Shell

# These read the time, or may never end.
LEFT_OUT = {"now", "repeat", "until", "while", "recurse", "range", "combinations", "jn", "yn"}
ATOMS = [".", ".a", ".[]?", "..", "1", '"a"', "[1,2]", "null", "@base64", '"map(. = 1)"', "$__loc__", "nosuch"]
OPERATORS = ["|", ",", "+", "-", "//", "==", "!=", "<=", ">=", " and ", "=", "|=", "+=", "//="]
FORMS = [
    "[_]",
    "{a:(_)}",
    '"x\\(_)"',
    "try(_)catch.",
    "reduce(_)as$x(0;_)",
    "if(_)then(_)else(_)end",
    "def map(f):f;_",
    "(_)as[$x]?//$x|_",
]
INPUTS = ['{"a":[3,1,2],"b":{"c":"x"}}', '[[1,2],["a","b"]]', '"a,b"', "2.5", '[{"key":"a","value":1}]']


def all_builtins():
    builtins = [line.split("/") for line in sorted(Shell().run("jq -nr 'builtins[]'").stdout.split())]
    return [(name, arity) for name, arity in builtins if name not in LEFT_OUT]


def program(rng, builtins, depth):
    def part():
        return program(rng, builtins, depth - 1)

    match rng.randrange(5) if depth else None:
        case 0:
            return f"({part()}{rng.choice(OPERATORS)}{part()})"
        case 1:
            first, *rest = rng.choice(FORMS).split("_")
            return f"({first}{''.join(part() + text for text in rest)})"
        case 2 | 3:
            name, arity = rng.choice(builtins)
            return name + (f"({';'.join(part() for _ in range(int(arity)))})" if int(arity) else "")
    return rng.choice(ATOMS)
