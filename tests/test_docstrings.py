"""Every public name is explained where it is defined: by a docstring, or a field or constant by a `#:` comment."""

import ast
import doctest
import inspect
import re
import sys
from functools import cache
from importlib import import_module

import pytest

PACKAGES = ("scripted_tool", "shell")
ADAPTERS = ("anthropic", "langchain", "openai", "openai_agents", "pydantic_ai", "temporal")
MODULES = [
    *PACKAGES,
    "scripted_tool.adapters",
    *(f"scripted_tool.adapters.{name}" for name in ADAPTERS),
    *(f"scripted_tool.sources.{name}" for name in ("deno", "mcp", "openapi")),
    "scripted_tool.server",
]


@cache
def source_of(module_name):
    text = inspect.getsource(import_module(module_name))
    return ast.parse(text), text.splitlines()


def public_objects():
    return [getattr(module, name) for module in map(import_module, MODULES) for name in module.__all__]


def definitions(body):
    """Each name that these statements define or import, with its statement."""
    for node in body:
        match node:
            case ast.If():
                yield from definitions(node.body + node.orelse)
            case ast.With():
                yield from definitions(node.body)
            case ast.ImportFrom():
                yield from ((alias.asname or alias.name, node) for alias in node.names)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                yield name, node
            case ast.AnnAssign(target=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]):
                yield name, node


def members(node):
    """Those of a class's body, and the attributes that its `__init__` sets, unless they only keep an argument."""
    for name, member in definitions(node.body):
        yield name, member
        for statement in member.body if name == "__init__" else ():
            match statement:
                case ast.AnnAssign(target=target, value=value) | ast.Assign(targets=[target], value=value):
                    is_attribute = isinstance(target, ast.Attribute) and ast.unparse(target.value) == "self"
                    if is_attribute and target.attr != getattr(value, "id", None):
                        yield target.attr, statement


def is_explained(node, lines):
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return lines[node.lineno - 2].lstrip().startswith("#:")
    return bool(ast.get_docstring(node))


def unexplained(module_name, name):
    tree, lines = source_of(module_name)
    node = dict(definitions(tree.body))[name]
    if isinstance(node, ast.ImportFrom):
        if node.module.startswith(PACKAGES):
            yield from unexplained(node.module, name)
        return
    if not is_explained(node, lines):
        yield f"{module_name}.{name}"
    if isinstance(node, ast.ClassDef):
        yield from unexplained_members(getattr(sys.modules[module_name], name))


def unexplained_members(cls):
    """A method that overrides another has that one's docstring."""
    missing, explained = {}, set()
    for base in cls.__mro__:
        if not base.__module__.startswith(PACKAGES):
            explained.update(vars(base))
            continue
        tree, lines = source_of(base.__module__)
        for name, member in members(dict(definitions(tree.body))[base.__name__]):
            if is_explained(member, lines):
                explained.add(name)
            else:
                missing[name] = f"{base.__module__}.{base.__name__}.{name}"
    return [where for name, where in missing.items() if name not in explained and not name.startswith("_")]


def unexplained_keywords(options):
    """A `TypedDict` has its bases' keys, but does not have them as bases."""
    tree, lines = source_of(options.__module__)
    node = dict(definitions(tree.body))[options.__name__]
    bases = [vars(sys.modules[options.__module__])[base.id] for base in node.bases if base.id != "TypedDict"]
    missing = [name for name, member in members(node) if not is_explained(member, lines)]
    return missing + [name for base in bases for name in unexplained_keywords(base)]


@pytest.mark.parametrize("module_name", MODULES)
def test_every_public_name_is_explained(module_name):
    module = import_module(module_name)
    assert module.__doc__
    assert sorted({where for name in module.__all__ for where in unexplained(module_name, name)}) == []


def test_every_keyword_in_options_is_explained():
    """Those that a function or a class takes as `**options: Unpack[SomeOptions]`."""
    public = public_objects()
    functions = filter(inspect.isfunction, (each.__init__ if inspect.isclass(each) else each for each in public))
    options = {
        function.__globals__[name]
        for function in functions
        for name in re.findall(r"Unpack\[(?:\w+\.)*(\w+)\]", str(function.__annotations__))
    }
    assert options
    assert [name for each in options for name in unexplained_keywords(each)] == []


def test_the_examples_in_docstrings_run():
    public = public_objects()
    examples = [test for each in public if inspect.isclass(each) for test in doctest.DocTestFinder().find(each)]
    runner = doctest.DocTestRunner()
    for test in examples:
        runner.run(test)
    assert runner.tries and not runner.failures
