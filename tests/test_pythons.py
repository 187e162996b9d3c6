"""What works on one CPython and not on another. `.ci/pythons` runs this on several."""

import ast
import re
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from scripted_tool import ScriptedTool
from shell import Limits, Shell
from tests.support.processes import python

ROOT = Path(__file__).parent.parent
SOURCES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for package in ("scripted_tool", "shell")
    for path in (ROOT / package).rglob("*.py")
}
POSSESSIVE = r"(?:[*+?]|\{[\d,]+\})\+"
TOKEN = re.compile(rf"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\((?:\?P?<?.)?|\)(?:{POSSESSIVE})?", re.DOTALL)


def strings(node):
    """Every string literal, with 1 for each field of an f-string."""
    if isinstance(node, ast.JoinedStr):
        yield node.lineno, "".join(part.value if isinstance(part, ast.Constant) else "1" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
        yield node.lineno, node.value.decode("latin-1") if isinstance(node.value, bytes) else node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from strings(child)


def has_unsafe_repeat(pattern):
    """Whether a group with a possessive quantifier is not atomic, or captures.

    In 3.11.2, `re` does not step back over a last turn that fails halfway, so `(?:ab?c)*+` matches the `ab` of
    `abd`. `(?>ab?c)*+` is right, and unlike `(?>(?:ab?c)*)` keeps nothing for each turn. A capture within one can
    raise `SystemError`.
    """
    opened = []
    captures = 0
    for token in TOKEN.findall(pattern):
        if token[0] == "(":
            opened.append((token, captures))
            captures += token == "(" or token.startswith("(?P<")
        elif token[0] == ")" and opened and opened.pop() != ("(?>", captures) and token != ")":
            return True
    return False


@pytest.mark.parametrize("pattern", ["(?:ab)*+", "x((?:a|[)])++)", "(?:a){2,}+", "(ab)?+", "(?>(a)b)*+"])
def test_unsafe_repeats_are_found(pattern):
    assert has_unsafe_repeat(pattern)


def test_possessive_groups_are_atomic():
    assert len(SOURCES) > 100
    assert [
        f"{name}:{line}"
        for name, source in SOURCES.items()
        if re.search(r"\)(?:[*+?]|\{.*\})\+", source)
        for line, text in strings(ast.parse(source))
        if has_unsafe_repeat(text)
    ] == []


def test_no_assert_has_an_effect():
    """`-O` drops them. So one may only ask a question."""
    effects = [
        f"{name}: {line.strip()}"
        for name, source in SOURCES.items()
        for line in re.findall(r"^ *assert .*", source, re.MULTILINE)
        if ":=" in line or re.search(r"\b(?!isinstance|len|is_|has_)\w+\(", line)
    ]
    assert effects == []


DOCUMENTED = '''
import functools
from scripted_tool import ScriptedTool

def get_user(id: int):
    """Look up a user.

    Args:
        id: The user's number.
    """

class Shop:
    @functools.cache
    async def refund(self, amount: int, reason: str):
        """Give money back."""
        return """
at the margin"""

def undescribed():
    def inner():
        """Not this."""

tools = [get_user, functools.partial(Shop().refund, reason=""), undescribed]
print(ScriptedTool.builder("shop").tools(tools).build().system_prompt())
'''


def output(*arguments):
    return python(*arguments).stdout


@pytest.mark.slow
def test_functions_keep_their_descriptions_without_docstrings(tmp_path):
    (program := tmp_path / "program.py").write_text(DOCUMENTED)
    prompt = output("-OO", program)
    assert all(text in prompt for text in ("Look up a user", "The user's number", "Give money back"))
    assert prompt == output(program)


@pytest.mark.slow
@pytest.mark.parametrize("command", [[], ["runs"]])
def test_the_command_line_keeps_its_help_without_docstrings(command):
    arguments = "-m", "scripted_tool", *command, "--help"
    assert output("-OO", *arguments) == output(*arguments)


@pytest.mark.slow
def test_threads_share_a_tool():
    def double(n: int) -> dict:
        return {"n": 2 * n}

    async def negate(n: int) -> int:
        return -n

    tool = ScriptedTool.builder("sums").tool(double, read_only=True).tool(negate).build()

    def stdout(n):
        return tool.execute(f"""
            for i in 1 2 3; do double --n $(({n} + i)) | jq .n & done | awk '{{ sum += $1 }} END {{ print sum }}'
            negate --n {n}
            echo a{n}b | sed -E 's/[ab]+|x{n}//g'
            echo 'a: {n}' | yq .a
            sqlite3 :memory: 'select {n}'
        """).stdout

    numbers = range(1, 33)
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(stdout, numbers)) == [f"{6 * n + 12}\n{-n}\n{n}\n{n}\n{n}\n" for n in numbers]


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs a free-threaded Python")
def test_no_dependency_turns_the_gil_on():
    def show(n: int) -> dict:
        return {"n": n}

    ScriptedTool.builder("a").tool(show).build().execute("show --n 1 | jq . | yq .n | grep -E '[0-9]+'; show --n x")
    assert {"greenlet", "pydantic_core", "regex", "yaml"} <= sys.modules.keys()
    assert not sys._is_gil_enabled()


def test_what_python_reserves_is_not_charged_to_a_worker():
    script = "sqlite3 :memory: 'select length(randomblob(1e6))'; jq -n '\"a\" * 1e8 | length'"
    assert Shell(limits=Limits(max_memory=8 * 1024**2)).run(script).stdout == "1000000\n100000000\n"
