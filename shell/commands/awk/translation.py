"""Translates a whole program into one Python function, which makes the variables and the routines of a run."""

import ast
from collections.abc import Callable
from typing import TypeAlias

# Importing these registers their rules and functions with the compiler.
from shell.commands.awk import functions, nodes, string_functions  # noqa: F401
from shell.commands.awk.calls import function_body
from shell.commands.awk.compiler import Compiler
from shell.commands.awk.fields import record_loop
from shell.commands.awk.runtime import Routines, Runtime, View
from shell.commands.awk.statements import compile_statement
from shell.commands.awk.trees import Statements, constant, function_from, make, name, stored
from shell.text.patterns import Pattern

#: Gives the sections, the functions and the global variables.
Factory: TypeAlias = Callable[[Runtime, list[Pattern]], tuple[Routines, Routines, View]]

_FACTORY = """
budget, write, push = rt.budget, rt.channels.stdout.write, rt.channels.stdout.pieces.append
DEFINITIONS
return SECTIONS, FUNCTIONS, lambda: (VARIABLES,)
"""


def translate(compiler: Compiler, source: nodes.Source) -> Factory:
    scopes = compiler.scopes
    sections = {section: f"r{place}" for place, section in enumerate(source.sections)}
    definitions = [_section(compiler, sections[it], it, statements) for it, statements in source.sections.items()]
    definitions += [_function(compiler, awk_name) for awk_name in source.functions]
    variables = list(map(name, scopes.globals.values()))
    # Python's compiler goes through the names of a scope again for each function in it, and for each cell.
    names = len(variables) + len(definitions)
    compiler.count(names * (4 + len(definitions) // 4 + names // 200))
    if variables:
        definitions.append(make(ast.Assign, list(map(stored, variables)), name("unset")))
    body = compiler.statements(
        _FACTORY,
        DEFINITIONS=definitions,
        SECTIONS=_table(sections),
        FUNCTIONS=_table(scopes.functions),
        VARIABLES=variables,
    )
    return function_from(compiler.definition("program", ["rt", "patterns"], body))


def _table(identifiers: dict[str, str]) -> ast.Dict:
    return make(ast.Dict, list(map(constant, identifiers)), list(map(name, identifiers.values())))


def _section(compiler: Compiler, identifier: str, section: str, statements: list[nodes.Statement]) -> ast.stmt:
    compiler.section, compiler.hot = section, section == "main"
    body = compile_statement(compiler, nodes.Block(statements))
    if section == "main":
        return _routine(compiler, identifier, ["records"], record_loop(compiler, body))
    return _routine(compiler, identifier, [], body)


def _function(compiler: Compiler, awk_name: str) -> ast.stmt:
    scopes = compiler.scopes
    compiler.section, compiler.hot, scopes.function = "function", True, awk_name
    parameters = list(map(scopes.identifier, scopes.definitions[awk_name].parameters))
    return _routine(compiler, scopes.functions[awk_name], parameters, function_body(compiler, awk_name, parameters))


def _routine(compiler: Compiler, identifier: str, parameters: list[str], body: Statements) -> ast.stmt:
    used, compiler.scopes.used = sorted(compiler.scopes.used), set()
    return compiler.definition(identifier, parameters, [make(ast.Nonlocal, used), *body] if used else body)
