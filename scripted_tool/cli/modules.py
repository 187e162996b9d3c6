"""`--tools module:name`: finds what the host wrote in Python."""

import importlib
import inspect
import os
import re
import sys
from pathlib import Path

from scripted_tool.cli.problems import Problem, hosts_code
from scripted_tool.support.spelling import nearest

_REFERENCE = re.compile(r"(?P<module>.+):(?P<name>\w+(?:\.\w+)*)(?P<call>\(\))?")
_MAKES_TOOLS = re.compile(r"\b(?:ScriptedTool(?:Builder)?|Tool|ToolDef|Callable)\b")


def resolve(reference: str) -> object:
    """The object that a reference names, or what it returns if it is a factory."""
    place = f"--tools {reference}"
    parts = _REFERENCE.fullmatch(reference)
    if parts is None:
        raise Problem(f"{place}: expected MODULE:NAME, such as examples.ecommerce:shop or tools.py:shop")
    found = _imported(parts["module"], place)
    for name in parts["name"].split("."):
        if not hasattr(found, name):
            guess = nearest(name, (other for other in dir(found) if not other.startswith("_")))
            raise Problem(f"{place}: there is no {name!r}" + (f"; did you mean {guess}?" if guess else ""))
        found = getattr(found, name)
    if not parts["call"] and not _is_factory(found, reference):
        return found
    if not callable(found) or inspect.iscoroutinefunction(found):
        raise Problem(f"{place}: a factory must be a plain function")
    with hosts_code(place):
        made = found()
        return list(made) if inspect.isgenerator(made) else made


def _imported(module: str, place: str) -> object:
    file = Path(module) if module.endswith(".py") else None
    if file is not None and not file.is_file():
        raise Problem(f"{place}: there is no file {module}")
    sys.path.insert(0, os.getcwd() if file is None else str(file.parent.resolve()))
    with hosts_code(place):
        imported = importlib.import_module(module if file is None else file.stem)
    if file is not None and not file.samefile(getattr(imported, "__file__", None) or os.devnull):
        raise Problem(f"{place}: another module is already named {file.stem!r}; rename the file")
    return imported


def _is_factory(found: object, reference: str) -> bool:
    """Told from its signature, since calling a tool to find out might change something."""
    if not inspect.isfunction(found) and not inspect.ismethod(found):
        return False
    signature = inspect.signature(found)
    if signature.return_annotation is signature.empty and not signature.parameters:
        raise Problem(
            f"--tools {reference}: if it makes the tools, write '{reference}()'; if it is a tool, give it a return type"
        )
    return _MAKES_TOOLS.search(str(signature.return_annotation)) is not None
