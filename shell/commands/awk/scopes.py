"""Gives each variable a cell, and works out which ones a program uses as arrays."""

from collections import defaultdict

from shell.commands.awk import nodes
from shell.commands.awk.runtime import COMPUTED, SETTINGS, SLOTS, SPECIAL_ARRAYS
from shell.errors import CommandError

#: Which arguments of built-in functions are arrays.
_ARRAY_ARGUMENTS = {"split": (1, 3), "patsplit": (1, 3), "match": (2,), "asort": (0, 1), "asorti": (0, 1)}
_ARRAY_USERS = frozenset((nodes.Element, nodes.Membership, nodes.ForIn, nodes.Delete, nodes.BuiltinCall, nodes.Call))
_UNSUPPORTED = ("SYMTAB", "FUNCTAB")
#: A variable: the function whose parameter it is, or "", and its name.
Symbol = tuple[str, str]


class Scopes:
    """`function` names the one that is being compiled."""

    def __init__(self, source: nodes.Source) -> None:
        self.definitions = source.functions
        self.function = ""
        self.globals = dict(SLOTS)
        self.parameters = {
            (name, parameter): slot
            for slot, (name, parameter) in enumerate(
                ((name, parameter) for name, function in source.functions.items() for parameter in function.parameters),
                len(SLOTS),
            )
        }
        self.size = len(SLOTS) + len(self.parameters)
        self.arrays: set[Symbol] = {("", name) for name in SPECIAL_ARRAYS}
        #: The built-in variables that the program mentions.
        self.specials: set[str] = set()
        self._find_arrays(source)

    def _symbol(self, name: str) -> Symbol:
        return (self.function, name) if (self.function, name) in self.parameters else ("", name)

    def slot(self, name: str) -> int:
        if (self.function, name) in self.parameters:
            return self.parameters[self.function, name]
        if name in self.definitions:
            raise CommandError(f"error: function `{name}' is used as a variable, or has a space before its `('", 1)
        if name in _UNSUPPORTED:
            raise CommandError(f"{name} is not supported", 2)
        if name in SLOTS:
            self.specials.add(name)
        elif name not in self.globals:
            self.globals[name] = self.size
            self.size += 1
        return self.globals[name]

    def plain_slot(self, name: str) -> int | None:
        slot = self.slot(name)
        return None if name in SETTINGS or name in COMPUTED or self._symbol(name) in self.arrays else slot

    def is_special_scalar(self, name: str) -> bool:
        return name in SLOTS and name not in SPECIAL_ARRAYS

    def _find_arrays(self, source: nodes.Source) -> None:
        """Whatever is passed to a parameter that is used as an array is one too."""
        passed: defaultdict[Symbol, list[Symbol]] = defaultdict(list)
        bodies = {"": list(source.sections.values()), **{name: it.body for name, it in source.functions.items()}}
        for self.function, body in bodies.items():
            for node in nodes.walk(body):
                if type(node) not in _ARRAY_USERS:
                    continue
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
