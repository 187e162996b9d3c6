"""Finds the mistakes that are certain from a script's text, so that none of it runs. When in doubt, it says nothing."""

from __future__ import annotations

import re
from typing import NamedTuple

from scripted_tool.run.catalog import Catalog
from scripted_tool.support.spelling import nearest
from scripted_tool.support.text import clipped
from shell import (
    BUILTIN_NAMES,
    PROGRAM_NAMES,
    SHELL_VARIABLES,
    Abort,
    CommandUse,
    Context,
    Script,
    Survey,
    Unknown,
    UnsetVariable,
    check_jq,
    script_may_run,
    survey_script,
    unset_variables,
)

_MOST_MISTAKES = 20
_EMPTY_CALL = re.compile(r"(?<![\w.-])([\w.-]++)\(\)")
_MAY_EXPAND = re.compile(r"[$\[]|\(\(|let\b").search
_OTHER_LANGUAGES = frozenset(["await", "const", "def", "from", "import", "print", "var"])


class _Mistake(NamedTuple):
    line: int
    message: str
    exit_code: int = 2
    usage: str = ""


def check(catalog: Catalog, context: Context, script: Script) -> None:
    """Raise `Abort` with every mistake, if there is any."""
    found = survey_script(script, context.budget)
    mistakes = [_Mistake(node.line, f"{node.keyword} is not supported") for node in found.unsupported]
    jq_uses = []
    for use in found.uses:
        if use.name in found.functions:
            continue
        if use.name == "jq":
            jq_uses.append(use)
        elif not use.handled and (use.name in catalog or not _is_shell_command(use.name)):
            mistakes += _command_mistakes(catalog, context, found, use)
            if len(mistakes) > _MOST_MISTAKES:
                break
    if jq_uses:
        mistakes += _jq_mistakes(context, found, jq_uses)
    if catalog.has_writes and _MAY_EXPAND(script.source) and script_may_run(found, catalog.is_write, context.scheduler):
        mistakes += _variable_mistakes(context, script)
    if mistakes:
        raise _refusal(mistakes)


def syntax_hint(catalog: Catalog, script: str) -> str | None:
    """Advice on `tool()`. To the parser that starts a function definition, so it blames whatever follows."""
    name = next((name for name in _EMPTY_CALL.findall(script) if catalog.tool(name) is not None), None)
    return name and f"a tool takes no parentheses: write {name}, not {name}()"


def _is_shell_command(name: str) -> bool:
    return name in BUILTIN_NAMES or name in PROGRAM_NAMES


def _command_mistakes(catalog: Catalog, context: Context, found: Survey, use: CommandUse) -> list[_Mistake]:
    context.budget.checkpoint()
    if (tool := catalog.tool(use.name)) is not None:
        request = tool.flags.parse(use.arguments, context.budget)
        if not request.problems or request.wants_help or found.may_define(use.name):
            return []
        return [_Mistake(use.line, f"{use.name}: {problem}", usage=tool.usage) for problem in request.problems]
    if use.name in catalog or found.may_provide(use.name) or context.which(use.name) is not None:
        return []
    advice = _habit(use) or catalog.advice(use.name, found.functions)
    return [_Mistake(use.line, f"{clipped(use.name, 80)}: command not found{advice and '; '}{advice}", 127)]


def _habit(use: CommandUse) -> str:
    first = use.arguments[0] if use.arguments else ""
    if (first if isinstance(first, str) else first.prefix).startswith(("=", "+=")):
        return f"an assignment has no spaces around =, as in {clipped(use.name, 80)}=value"
    if use.name.lstrip("{") == "commands:":
        return "send the script itself, not JSON that holds it"
    if use.name.startswith("--"):
        return "continue a line with \\, and keep a result with x=$(tool --flag value)"
    return "scripts are bash, not Python or JavaScript" if use.name in _OTHER_LANGUAGES else ""


def _jq_mistakes(context: Context, found: Survey, uses: list[CommandUse]) -> list[_Mistake]:
    invocations = [[word if isinstance(word, str) else None for word in use.arguments] for use in uses]
    return [
        _Mistake(use.line, problem.rstrip() if problem.startswith("jq:") else f"jq: {problem.rstrip()}")
        for use, problem in zip(uses, check_jq(context, invocations), strict=True)
        if problem is not None and not use.handled and not _splits(use) and not found.may_define("jq")
    ]


def _splits(use: CommandUse) -> bool:
    return any(isinstance(word, Unknown) and word.splits for word in use.arguments)


def _variable_mistakes(context: Context, script: Script) -> list[_Mistake]:
    def is_preset(name: str) -> bool:
        return name in SHELL_VARIABLES or context.getenv(name) is not None

    return [
        _Mistake(unset.line, f"{_quoted_command(unset)}: {_why_unset(unset, context)}")
        for unset in unset_variables(script, is_preset, context.scheduler)
    ]


def _quoted_command(unset: UnsetVariable) -> str:
    command = " ".join(unset.command.split())
    start = max(command.find(f"${unset.name}"), command.find(f"${{{unset.name}")) - 60
    return f"`{clipped(command if start <= 0 or len(command) <= 120 else f'…{command[start:]}', 120)}`"


def _why_unset(unset: UnsetVariable, context: Context) -> str:
    name = clipped(unset.name, 80)
    literal = "for a literal $, as in a price or a jq or awk program, use single quotes or \\$"
    if unset.cause == "not exported":
        return f"${name} is not set in the new shell; export {name} first"
    if unset.cause == "no argument":
        return (
            f"${name} is not given to the new shell, whose first argument is $0: write bash -c '…' _ VALUE; {literal}"
        )
    if unset.cause == "not passed":
        return f"${name} is never passed to {unset.function}; pass it, or write ${{{name}:-default}}; {literal}"
    if name.isdecimal():
        return f"${name} is never set, since the script has no arguments; {literal}"
    guess = nearest(name, sorted({*unset.candidates, *context.environment()}), cutoff=0.7)
    advice = f"did you mean ${guess}? Or," if guess else f"set it, or write ${{{name}:-default}};"
    return f"${name} is never set; {advice} {literal}"


def _refusal(mistakes: list[_Mistake]) -> Abort:
    listed = sorted(dict.fromkeys(mistakes), key=lambda mistake: mistake.line)[:_MOST_MISTAKES]
    lines = [f"line {mistake.line}: {mistake.message}" for mistake in listed]
    if len(mistakes) > _MOST_MISTAKES:
        lines.append("there may be more mistakes")
    lines += dict.fromkeys(mistake.usage for mistake in listed if mistake.usage)
    return Abort("check", "\n".join([*lines, "nothing was run"]), max(mistake.exit_code for mistake in listed))
