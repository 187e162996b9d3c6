"""Builds a node from each of the grammar's productions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from shell.budget import Budget
from shell.syntax.nodes import (
    AndOr,
    ArithmeticFor,
    Background,
    Case,
    CaseClause,
    Command,
    For,
    FunctionDefinition,
    Group,
    If,
    Literal,
    Pipeline,
    Redirect,
    Redirected,
    Sequence,
    Simple,
    Subshell,
    Unsupported,
    While,
    Word,
)

#: Commands joined by operators, nested in whatever way the tables reduced them. None follows a final `&` or `;`.
Chain: TypeAlias = "Command | tuple[Chain, str, Chain] | None"
#: The branches of an `if` from the last back, and its `else`.
Branches: TypeAlias = "tuple[list[tuple[Command, Command]], Command | None]"


def _links(budget: Budget, chain: Chain) -> Iterator[tuple[Command, str]]:
    """Each command of a chain, in order, with the operator after it."""
    waiting: list[tuple[Chain, str]] = [(chain, "")]
    count = 0
    while waiting:
        count += 1
        if not count % 1024:
            budget.checkpoint()
        chain, after = waiting.pop()
        while isinstance(chain, tuple):
            left, operator, right = chain
            waiting.append((right, after))
            chain, after = left, operator
        if chain is not None:
            yield chain, after


def _chain(left: Chain, operator: str, right: Chain = None) -> Chain:
    return left if right is None and operator != "&" else (left, operator, right)


def _list(budget: Budget, chain: Chain, last: str = "") -> Command:
    """`&&` and `||` bind more tightly than `;` and `&`."""
    if last == "&":
        chain = (chain, last, None)
    if chain is not None and not isinstance(chain, tuple):
        return chain
    commands: list[Command] = []
    joined: AndOr | None = None
    before = ""
    for command, after in _links(budget, chain):
        if joined is not None:
            joined.rest.append((before, command))
        if after == "&&" or after == "||":
            joined, before = joined or AndOr(command, []), after
        else:
            whole, joined = joined or command, None
            commands.append(Background(whole) if after == "&" else whole)
    return commands[0] if len(commands) == 1 else Sequence(commands)


def _pipeline(budget: Budget, chain: Chain) -> Command | None:
    if not isinstance(chain, tuple):
        return chain
    return Pipeline([_with_stderr_piped(stage) if after == "|&" else stage for stage, after in _links(budget, chain)])


def _with_stderr_piped(stage: Command) -> Command:
    redirect = Redirect(">&", Word([Literal("1")], "1"), 2)
    if isinstance(stage, Simple | Redirected):
        stage.redirects.append(redirect)
        return stage
    return Redirected(stage, [redirect], getattr(stage, "line", 0))


def _prefixed(prefix: str, command: Command | None) -> Pipeline:
    pipeline = command if isinstance(command, Pipeline) else Pipeline([] if command is None else [command])
    if prefix == "!":
        pipeline.negated = not pipeline.negated
    else:
        pipeline.timed = max(pipeline.timed, prefix)
    return pipeline


def _redirected(command: Command, redirections: list[tuple[int, Redirect]]) -> Command:
    return Redirected(command, [redirect for _, redirect in redirections], redirections[0][0])


def _branches(condition: Command, body: Command, later: Branches | Command | None = None) -> Branches:
    branches, otherwise = later if isinstance(later, tuple) else ([], later)
    branches.append((condition, body))
    return branches, otherwise


def _if(condition: Command, body: Command, later: Branches | Command | None = None) -> If:
    branches, otherwise = _branches(condition, body, later)
    return If(branches[::-1], otherwise)


def _for(line: int, name: Word, *rest: Any) -> For:
    """`rest` is the body, after `in` and after the words if there are any."""
    words = None if len(rest) == 1 else [] if len(rest) == 2 else rest[1]
    return For(name.source, words, rest[-1], line)


def _appended(items: list[Any], item: Any) -> list[Any]:
    items.append(item)
    return items


def _clauses(*values: Any) -> list[CaseClause]:
    """The earlier clauses if any, a clause, and its terminator if any."""
    earlier, clause, *terminator = values if isinstance(values[0], list) else ([], *values)
    if terminator:
        clause.terminator = terminator[0]
    return _appended(earlier, clause)


#: Builders get the values of all but these symbols.
PUNCTUATION = {"newline_list", "list_terminator", "IF", "THEN", "ELIF", "ELSE", "FI", "DO", "DONE", "ESAC"}
PUNCTUATION |= {"LEFT_CURLY", "RIGHT_CURLY", "LEFT_PAREN", "COND_START", "COND_END"}

#: These builders get the budget first, since a list may be as long as the script.
BUDGETED = (_list, _pipeline)

#: By a production's text, or else by its left side. A production of one symbol is looked up by its text only, and
#: passes its value on if it is not here.
BUILDERS: dict[str, Callable[..., Any]] = {
    "newline_list": lambda *_: None,
    "word_list -> WORD": lambda word: [word],
    "word_list": _appended,
    "redirection_list -> redirection": lambda redirection: [redirection],
    "redirection_list": _appended,
    "command": _redirected,
    "function_body": _redirected,
    "function_def": lambda head, _, body: FunctionDefinition(head[0], body, head[1]),
    "pipeline": _chain,
    "pipeline_command -> pipeline": _pipeline,
    "pipeline_command": _prefixed,
    "list0": _chain,
    "list1": _chain,
    "list": _list,
    "compound_list": _list,
    "simple_list1": _chain,
    "simple_list -> simple_list1": _list,
    "simple_list": _list,
    "subshell": Subshell,
    "group_command": Group,
    "cond_command": lambda conditional: conditional,
    "if_command": _if,
    "elif_clause": _branches,
    "shell_command": lambda keyword, condition, body: While(condition, body, keyword == "until"),
    "for_command": _for,
    "arith_for_command": lambda line, three, body: ArithmeticFor(three[0], three[1], three[2], body, line),
    "case_command": lambda line, subject, _, clauses=None: Case(subject, clauses or [], line),
    "case_clause -> pattern_list": _clauses,
    "case_clause": _clauses,
    "case_clause_sequence": _clauses,
    "pattern_list": lambda patterns, _, body=None: CaseClause(patterns, body or Sequence([]), ";;"),
    "pattern -> WORD": lambda word: [word],
    "pattern": lambda patterns, _, word: _appended(patterns, word),
    "select_command": lambda line, *_: Unsupported("select", line),
    "coproc": lambda line, *_: Unsupported("coproc", line),
}
