"""From a yq expression to a jq program.

The program's input has the documents and the expression's constants. Each result is `[document, path, value]`, where
the path leads to the node whose comments and style the value should have, and is null if there is none.
"""

import json
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from shell.commands.data.yq.prelude import FUNCTIONS, OPERATORS, definitions_for
from shell.commands.data.yq.syntax import ARITHMETIC, ASSIGNMENTS, SELF, USE_JQ, Expression
from shell.errors import CommandError

#: They give their input, changed.
UPDATES = (*ASSIGNMENTS, "del()", "with()", "sort_keys()", "sortKeys()", "map_values()")
_REARRANGEMENTS = (
    "sort()",
    "sort_by()",
    "reverse()",
    "unique()",
    "unique_by()",
    "filter()",
    "pick()",
    "omit()",
    "with_entries()",
    "slice",
)
_PLACES = ("di()", "fi()", "documentIndex()", "fileIndex()", "document_index()", "file_index()", "filename()")
_HINTS = {
    "add()": "sum with .[] as $x ireduce (0; . + $x)",
    "key()": "use to_entries",
    "empty()": "use select()",
}


def stages(expression: Expression) -> list[Expression]:
    return [stage for part in expression.parts for stage in stages(part)] if expression.kind == "|" else [expression]


def is_path(expression: Expression) -> bool:
    """Whether it only picks nodes out of its input."""
    if expression.kind in ("|", ","):
        return all(map(is_path, expression.parts))
    if expression.kind in ("get", "each"):
        return is_path(expression.parts[0])
    return expression.kind in ("self", "descend", "select()", "explode()")


def keeps_root(expression: Expression) -> bool:
    return all(stage.kind in (*UPDATES, "self", "select()", "explode()", "as") for stage in stages(expression))


class Translator:
    def __init__(self, constant_of: Callable[[Expression], Any]) -> None:
        """`constant_of` gives the value of `env`, `strenv` and `load`."""
        self._constant_of = constant_of
        self._variables: set[str] = set()
        self.constants: list[Any] = []

    def program(self, expression: Expression, *, all_at_once: bool, separator: str) -> str:
        """With a `separator`, each result is CSV."""
        steps = stages(expression)
        _check_literals(steps)
        code = ["$documents | keys[] as $number | .[$number] as $document | [[], $document.value]"]
        if all_at_once and steps[0].kind in ("list", "ireduce", *OPERATORS):
            first = steps.pop(0)
            path = "null" if first.kind == "list" else "[]"
            code = [f"0 as $number | $documents[0] as $document | [{path}, ({self._of_all(first)})]"]
        elif all_at_once:
            _check_is_one_at_a_time(steps)
        is_in_place = True
        for step in steps:
            code.append(self._tracked(step, is_in_place))
            is_in_place &= step.kind not in _REARRANGEMENTS
        if separator:
            code.append(f"[null, (.[1] | select(. != []) | _csv({json.dumps(separator)}))]")
        body = " | ".join(code)
        return (
            f". as {{$spellings, $dates, $null, $constants, $documents}} |\n{definitions_for(body)}\n"
            f"try ({body} | [$number] + .) catch tostring"
        )

    def _tracked(self, step: Expression, is_in_place: bool) -> str:
        """A stage from `[path, value]` to the same."""
        if step.kind == "as":
            return f"(.[1] | {self._code(step.parts[0])}) as {self._bound(step.value)}"
        code = self._code(step)
        if is_path(step) and is_in_place:
            return f".[0] as $_at | .[1] | path({code}) as $_on | [($_at | if . then . + $_on end), getpath($_on)]"
        origin = (
            step.parts[0]
            if step.kind in (*ARITHMETIC, "slice")
            else SELF
            if step.kind in (*UPDATES, *_REARRANGEMENTS)
            else None
        )
        if origin is None or not is_path(origin):
            return f"[null] + (.[1] | {code} | [.])"
        return f"[if .[0] then .[0] + [.[1] | path({self._code(origin)})][0] else null end] + (.[1] | {code} | [.])"

    def _of_all(self, expression: Expression) -> str:
        """Under `eval-all`, some operators see every document at once."""
        if expression.kind in ("list", "ireduce", *OPERATORS):
            return self._code(expression, self._of_all)
        if expression.kind == "literal":
            return self._code(expression)
        _check_is_one_at_a_time(stages(expression))
        return f"($documents[] as $document | $document.value | {self._code(expression)})"

    def _bound(self, name: str) -> str:
        self._variables.add(name)
        return f"$user_{name.encode().hex()}"

    def _constant(self, value: Any) -> str:
        self.constants.append(value)
        return f"$constants[{len(self.constants) - 1}]"

    def _code(self, expression: Expression, code_of: Callable[[Expression], str] | None = None) -> str:
        return f"({self._bare_code(expression, code_of or self._code)})"

    def _bare_code(self, expression: Expression, code_of: Callable[[Expression], str]) -> str:
        kind, parts, value, _ = expression
        if kind == "|":
            _check_literals(steps := stages(expression))
            return " | ".join(
                f"{self._code(step.parts[0])} as {self._bound(step.value)} | ."
                if step.kind == "as"
                else self._code(step)
                for step in steps
            )
        if kind == "ireduce":
            source, start = code_of(parts[0]), self._code(parts[1])
            return f"reduce {source} as {self._bound(value)} ({start}; {self._code(parts[2])})"
        if kind in ("env", "strenv", "load()"):
            return self._constant(self._constant_of(expression))
        if kind == "sub()" and len(parts) == 1 and parts[0].kind == ",":
            parts = parts[0].parts
        if kind in ("test()", "capture()", "sub()") and parts and parts[0].kind == "literal":
            parts = (parts[0]._replace(value=str(parts[0].value).replace("(?P<", "(?<")), *parts[1:])
        _check(kind, parts)
        codes = list(map(code_of, parts))
        if kind in OPERATORS:
            return f"{codes[0]} as $_a | {codes[1]} as $_b | {OPERATORS[kind]}"
        if (template := FUNCTIONS.get((kind, len(codes)))) is not None:
            return template.format(*codes)
        match kind:
            case "self" | "explode()":
                return "."
            case "descend":
                return ".."
            case "literal":
                return self._constant(value)
            case "variable" if value in self._variables:
                return self._bound(value)
            case "variable":
                raise CommandError(
                    f"${value} is not set; for the shell's variable, export it and write strenv({value})"
                )
            case "get":
                return f". as $_input | {codes[0]} | _get($_input | {codes[1]})"
            case "each":
                return f"{codes[0]} | .[]?"
            case "slice":
                return f"{codes[0]}[{codes[1]}:{codes[2]}]"
            case "list":
                return f"[{''.join(codes)}]"
            case "map":
                entries = (f"({key} | _text): {item}" for key, item in zip(codes[::2], codes[1::2], strict=True))
                return f"{{{', '.join(entries)}}}"
            case "text":
                return " + ".join(f'([{code}] + [""] | .[0] | _text)' for code in codes)
            case "," | "and" | "or":
                return f" {kind} ".join(codes)
            case "//":
                return f"([{codes[0]}] | if . == [] then null else .[] end) as $_a | $_a // {codes[1]}"
            case "=":
                return f"[{codes[1]}] as $_new | {codes[0]} |= ([.] + $_new)[-1]"
            case "|=":
                return f"{codes[0]} |= ([{codes[1]}] + [.])[0]"
            case "+=" | "-=" | "*=":
                return f"reduce {codes[1]} as $_b (.; {codes[0]} |= (. as $_a | {OPERATORS[kind[0]]}))"
        raise CommandError(f"'{kind.removesuffix('()')}' is not supported in this form; {_HINTS.get(kind, USE_JQ)}")


def _check(kind: str, parts: tuple[Expression, ...]) -> None:
    if kind == "explode()" and parts != (SELF,):
        raise CommandError("explode is supported only as explode(.)")
    if kind == "get" and isinstance(key := parts[1].value, str) and parts[1].kind == "literal" and "*" in key:
        raise CommandError(f'a wildcard in a key ("{key}") is not supported; use to_entries and select')
    if kind == "with()" and parts and not keeps_root(parts[-1]):
        raise CommandError("with() is supported only with assignments, joined by |")
    if kind in (*ASSIGNMENTS, "del()", "with()") and parts and not is_path(parts[0]):
        raise CommandError(f"'{kind}' is supported only on a path, such as .a[0] or (.a[] | select(…) | .b)")


def _check_literals(steps: list[Expression]) -> None:
    for before, step in pairwise(steps):
        if before.kind == "select()" and step.kind == "literal":
            raise CommandError("after select(…) | a literal is given by yq even with no match, and not by jq; use -e")


def _check_is_one_at_a_time(steps: list[Expression]) -> None:
    for step in steps:
        compared = step.parts[1:] if step.kind in ASSIGNMENTS else () if is_path(step) else step.parts
        joins = any(part.kind in ("select()", *_PLACES) for each in compared for part in each.walk())
        if step.kind in ("list", "ireduce", "as", "map") or (joins and step.kind != "del()"):
            raise CommandError("eval-all is supported only where […], ireduce or an operator such as * comes first")
        if not keeps_root(step):
            return
