"""Gives each variable an identifier, and works out how a program uses its variables and its record."""

from collections import defaultdict

from shell.commands.awk import nodes
from shell.commands.awk.runtime import SPECIAL_ARRAYS
from shell.errors import CommandError

#: Which arguments of built-in functions are arrays.
_ARRAY_ARGUMENTS = {"split": (1, 3), "patsplit": (1, 3), "match": (2,), "asort": (0, 1), "asorti": (0, 1)}
_UNSUPPORTED = ("SYMTAB", "FUNCTAB")
#: Nodes that say nothing of either, and are passed over quickly.
_COMMON = frozenset((list, tuple, nodes.Constant, nodes.Variable, nodes.Field, nodes.Block, nodes.Arithmetic))
#: A variable: the function whose parameter it is, or "", and its name.
Symbol = tuple[str, str]


class Scopes:
    """`function` names the one that is being compiled."""

    def __init__(self, source: nodes.Source) -> None:
        self.definitions = source.functions
        self.function = ""
        self.functions = {name: f"f{place}" for place, name in enumerate(source.functions)}
        self.globals: dict[str, str] = {}
        self.parameters = {
            (name, parameter): f"p{place}"
            for name, function in source.functions.items()
            for place, parameter in enumerate(function.parameters)
        }
        #: The globals that the code at hand has used.
        self.used: set[str] = set()
        self.arrays: set[Symbol] = {("", name) for name in SPECIAL_ARRAYS}
        #: Whether anything but the record loop sets `$0`, a field or NF, or reads the main input.
        self.changes_record = False
        self.functions_append = False
        self._survey(source)

    def _symbol(self, name: str) -> Symbol:
        return (self.function, name) if self.is_parameter(name) else ("", name)

    def is_parameter(self, name: str) -> bool:
        return (self.function, name) in self.parameters

    def is_array(self, name: str) -> bool:
        return self._symbol(name) in self.arrays

    def identifier(self, name: str) -> str:
        """What the generated code calls one of the program's own variables."""
        if self.is_parameter(name):
            return self.parameters[self.function, name]
        if name in self.definitions:
            raise CommandError(f"error: function `{name}' is used as a variable, or has a space before its `('", 1)
        if name in _UNSUPPORTED:
            raise CommandError(f"{name} is not supported", 2)
        self.used.add(identifier := self.globals.setdefault(name, f"v{len(self.globals)}"))
        return identifier

    def _survey(self, source: nodes.Source) -> None:
        """Whatever is passed to a parameter that is used as an array is one too."""
        passed: defaultdict[Symbol, list[Symbol]] = defaultdict(list)
        bodies = {"": list(source.sections.values()), **{name: it.body for name, it in source.functions.items()}}
        for self.function, body in bodies.items():
            for node in nodes.walk(body):
                if type(node) in _COMMON:
                    continue
                self.changes_record |= _changes_record(node)
                if self.function and isinstance(node, nodes.Assignment):
                    self.functions_append |= nodes.may_append(node)
                self.arrays.update(self._symbol(it.name) for it in _arrays_in(node) if isinstance(it, nodes.Variable))
                if isinstance(node, nodes.Call) and node.name in self.definitions:
                    for parameter, argument in zip(
                        self.definitions[node.name].parameters, node.arguments, strict=False
                    ):
                        if isinstance(argument, nodes.Variable):
                            passed[node.name, parameter].append(self._symbol(argument.name))
        self.function = ""
        unvisited = list(self.arrays)
        while unvisited:
            found = passed.pop(unvisited.pop(), [])
            self.arrays.update(found)
            unvisited += found


def _arrays_in(node: object) -> list[nodes.Expression]:
    if isinstance(node, (nodes.Element, nodes.Membership, nodes.ForIn)):
        return [node.array]
    if isinstance(node, nodes.Delete):
        return [node.target]
    if isinstance(node, nodes.BuiltinCall):
        return [node.arguments[place] for place in _ARRAY_ARGUMENTS.get(node.name, ()) if place < len(node.arguments)]
    return []


def _changes_record(node: object) -> bool:
    target: nodes.Expression
    if isinstance(node, (nodes.Assignment, nodes.PostIncrement)):
        target = node.target
    elif isinstance(node, nodes.ForIn):
        target = node.variable
    elif isinstance(node, nodes.Getline):
        target = node.target if node.source and node.target else nodes.RECORD
    elif isinstance(node, nodes.BuiltinCall) and node.name in ("sub", "gsub"):
        target = nodes.substituted(node.arguments)
    else:
        return False
    return isinstance(target, nodes.Field) or target == nodes.Variable("NF")
