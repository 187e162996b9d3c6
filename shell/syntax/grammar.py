"""Runs bashlex's LALR tables, which hold bash's command grammar, over our tokens. Only this module uses bashlex."""

from collections.abc import Callable, Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

from shell.syntax.lexer import Token
from shell.syntax.mistakes import refused_token
from shell.syntax.reductions import BUDGETED, BUILDERS, PUNCTUATION
from shell.syntax.scanner import Scanner

#: What to do with each symbol: go to another `State`, apply a `Rule`, rename the top of the stack, or `_ACCEPT`.
State: TypeAlias = dict[str, Any]
#: A production's left side, its length, and what makes its value from the stack of values, at whose bottom is
#: the budget.
Rule: TypeAlias = tuple[str, int, Callable[[list[Any]], Any] | None]

_ACCEPT = True
#: The lexer gives each of these as one token: its name in the grammar, and a token that can start it.
_PHRASES = {"SIMPLE_COMMAND": ("simple_command", "ASSIGNMENT_WORD"), "REDIRECTION": ("redirection", "LESS")}
_KEYWORDS = {
    "THEN": "then",
    "DO": "do",
    "FI": "fi",
    "DONE": "done",
    "ESAC": "esac",
    "RIGHT_CURLY": "}",
    "RIGHT_PAREN": ")",
}
_LONG_STACK = 1000


class Tables(NamedTuple):
    """As yacc makes them. A positive entry is the next state, and a negative one is the production to reduce by."""

    actions: dict[int, dict[str, int]]
    gotos: dict[int, dict[str, int]]
    #: Each is like `word_list -> word_list WORD`.
    productions: list[str]


def shipped_tables() -> Tables:
    """Importing bashlex would work these out anew, which is slow and needs docstrings. So only their file is loaded."""
    package = find_spec("bashlex")
    spec = package and PathFinder.find_spec("bashlex.parsetab", package.submodule_search_locations)
    if spec is None or spec.loader is None:
        raise ModuleNotFoundError("No module named 'bashlex.parsetab'", name="bashlex.parsetab")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return Tables(module._lr_action, module._lr_goto, [text for text, *_ in module._lr_productions])


def _reduction(production: str) -> Rule | str:
    """A production that only passes a value on is just its left side."""
    name, _, *symbols = production.split()
    if symbols == ["<empty>"]:
        return "newline_list", 0, None
    build = BUILDERS.get(production)
    if build is None and len(symbols) == 1:
        return name
    build = build or BUILDERS.get(name)
    places = [index - len(symbols) for index, symbol in enumerate(symbols) if symbol not in PUNCTUATION]
    if build is None or not places:  # The lexer's tokens never lead to these.
        return name, len(symbols), lambda _: None
    if build in BUDGETED:
        places.insert(0, 0)
    pick = itemgetter(*places)
    if len(places) == 1:
        return name, len(symbols), lambda values: build(pick(values))
    return name, len(symbols), lambda values: build(*pick(values))


def start_states(tables: Tables) -> tuple[State, State]:
    """Where to start for one top-level line, and for what follows a `$(`."""
    reductions = list(map(_reduction, tables.productions))
    states: list[State] = [{} for _ in tables.actions]
    for number, state in enumerate(states):
        for symbol, action in (tables.actions[number] | tables.gotos.get(number, {})).items():
            if action:
                state[symbol] = states[action] if action > 0 else reductions[-action]
        for token, (phrase, first) in _PHRASES.items():
            move = state.get(phrase) if isinstance(state.get(first), dict) else state.get(first)
            if move is not None:
                state[token] = move
    line_end = {"NEWLINE": _ACCEPT, "EOF": _ACCEPT}
    line = states[0] | line_end | {"simple_list": line_end}
    return line, states[0]["LEFT_PAREN"] | {"compound_list": {"RIGHT_PAREN": _ACCEPT}}


LINE, PARENTHESISED = start_states(shipped_tables())


def run(state: State, tokens: Iterator[Token], scanner: Scanner) -> tuple[Any, str]:
    """Parse until a token is accepted. Gives the value so far (None for an empty line), and that token's name."""
    below: list[State] = []
    values: list[Any] = [scanner.scheduler.budget]
    for kind, value in tokens:
        while True:
            action: Any = state.get(kind)
            shape = type(action)
            if shape is str:
                state = below[-1][action]
            elif shape is dict:
                below.append(state)
                values.append(value)
                state = action
                break
            elif shape is tuple:
                name, length, build = action
                if not length:
                    below.append(state)
                    values.append(None)
                else:
                    values[-length] = build(values)
                    if length > 1:
                        del values[1 - length :], below[1 - length :]
                        if len(below) > _LONG_STACK:  # A long chain is being reduced, and the lexer gets no turn.
                            scanner.checkpoint()
                state = below[-1][name]
            elif action is _ACCEPT:
                return values[-1] if below else None, kind
            else:
                stack = [*below, state]
                raise refused_token(scanner, [word for token, word in _KEYWORDS.items() if _shifts(stack, token)])
    raise AssertionError("the lexer never ends")


def _shifts(stack: list[State], token: str) -> bool:
    """Whether `token` could come next."""
    stack = stack[:]
    while isinstance(action := stack[-1].get(token), str | tuple):
        name, length = (action, 1) if isinstance(action, str) else action[:2]
        del stack[len(stack) - length :]
        stack.append(stack[-1][name])
    return action is not None
