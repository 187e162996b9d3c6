"""Compiles programs, several at a time, and keeps them.

Whatever varies from run to run reaches a program as data, by way of two attributes of its machine that
`get_prog_origin` and `get_jq_origin` read.
"""

from time import process_time
from typing import Final, NamedTuple, Protocol

from . import libjq
from .dates import needs_time_functions, time_functions
from .libjq import Jv, jv_copy
from .preamble import MODULES_REFUSED, preamble, sees_position
from .prelude import find_prelude
from .progress import CompileError, error_in
from .protocol import Source, encode

_GROUP_SIZE: Final = 8
#: Programs are weighed by the time they took to compile. Their length says little: `"x" * 1e8` is folded.
_CACHE_SECONDS: Final = 0.1

_ARGUMENTS_KEY: Final = libjq.string(b"PROGRAM_ORIGIN")
_POSITION_KEY: Final = libjq.string(b"JQ_ORIGIN")
_ZONE_KEY: Final = libjq.string(b"JQ_LIBRARY_PATH")


class Listener(Protocol):
    """What a running program calls out to."""

    def on_input(self) -> Jv: ...

    def on_debug(self, value: Jv) -> None: ...

    def on_stderr(self, value: Jv) -> None: ...


class Machine:
    """A `jq_state`: the bytecode of a group of programs, and the stack of the one that is running."""

    def __init__(self) -> None:
        self.state = state = libjq.jq_init()
        if not state:
            raise MemoryError
        libjq.jq_set_error_cb(state, _ON_ERROR, 0)
        libjq.jq_set_input_cb(state, _ON_INPUT, state)
        libjq.jq_set_debug_cb(state, _ON_DEBUG, state)
        libjq.jq_set_stderr_cb(state, _ON_STDERR, state)

    def __del__(self) -> None:
        libjq.jq_teardown(libjq.new("address*", self.state))

    def set_arguments(self, arguments: Jv) -> None:
        """The array that the preamble reads."""
        libjq.jq_set_attr(self.state, jv_copy(_ARGUMENTS_KEY), arguments)

    def set_position(self, name: Jv, line: int) -> None:
        libjq.jq_set_attr(self.state, jv_copy(_POSITION_KEY), libjq.array(name, libjq.jv_number(line)))

    def set_zone(self, zone: str | None) -> None:
        """For `time.jq`."""
        from .zones import zone_table

        table = zone_table(zone)
        libjq.jq_set_attr(self.state, jv_copy(_ZONE_KEY), libjq.jv_parse_sized(table, len(table)))


#: The job that each busy machine is running, by its state.
listeners: dict[int, Listener] = {}
_messages: list[bytes] = []

_ON_ERROR = libjq.callback(
    "void", "address jv", lambda _, error: _messages.append(libjq.take_string(libjq.jq_format_error(error)) + b"\n")
)
_ON_INPUT = libjq.callback("jv", "address address", lambda _, state: listeners[state].on_input())
_ON_DEBUG = libjq.callback("void", "address jv", lambda state, value: listeners[state].on_debug(value))
_ON_STDERR = libjq.callback("void", "address jv", lambda state, value: listeners[state].on_stderr(value))


class Program(NamedTuple):
    machine: Machine
    #: Its place in the machine's group.
    entry: int
    seconds: float
    sees_position: bool
    #: Whether it might carry on after `input` has met text that is not JSON.
    survives_bad_input: bool
    #: Whether it might halt, or be halted by a callback.
    may_halt: bool
    sees_zone: bool


class Compiler:
    def __init__(self) -> None:
        self._prelude = find_prelude()
        self._scratch = Machine()
        self._programs: dict[Source, Program] = {}
        self._seconds = 0.0

    def program(self, source: Source) -> Program:
        """The compiled form of `source`, on a machine that no paused job is using."""
        program = self._programs.get(source)
        if program is None or program.machine.state in listeners:
            if not (self._is_expression(source) and self._compile([source])):
                raise CompileError(self._explain(source))
            program = self._programs[source]
        return program

    def check(self, sources: list[Source]) -> list[bytes | None]:
        """Each source's compile error, if any. Most of the cost of compiling is for each call, so they share calls."""
        # `$__loc__` would see the lines of the programs before it.
        fresh = [source for source in sources if source not in self._programs and "$__loc__" not in source.text]
        fresh = list(filter(self._is_expression, fresh))
        for start in range(0, len(fresh), _GROUP_SIZE):
            self._compile(fresh[start : start + _GROUP_SIZE])
        return [error_in(self.program, source) for source in sources]

    def trim(self) -> None:
        while self._seconds > _CACHE_SECONDS and self._programs:
            self._seconds -= self._programs.pop(next(iter(self._programs))).seconds

    def _is_expression(self, source: Source) -> bool:
        """Whether the program is safe to put in brackets: `.a) | (.` is not."""
        return self._imports(source) == 0

    def _imports(self, source: Source) -> int | None:
        """How many modules the program imports, or None if it does not parse. Nothing is loaded."""
        text, tree = encode(source.text), libjq.new("block*")
        file = libjq.locfile_init(self._scratch.state, b"<top-level>", text, len(text))
        count = None
        if not libjq.jq_parse(file, tree):
            count = libjq.jv_array_length(libjq.block_take_imports(tree))
            libjq.block_free(tree[0])
        libjq.locfile_free(file)
        _messages.clear()
        return count

    def _compile(self, group: list[Source]) -> bool:
        started = process_time()
        # A comment that ends in a backslash takes in one more line.
        *branches, text = (
            f"({time_functions() if needs_time_functions(source.text) else ''}{preamble(source)}{source.text}\n\n)"
            for source in group
        )
        if branches:
            tests = (f"if get_prog_origin[0] == {entry} then {branch}" for entry, branch in enumerate(branches))
            text = f"{' el'.join(tests)} else {text} end"
        machine = Machine()
        if not self._load(machine, text, libjq.jv_object()):
            return False
        # Any one of them keeps the whole machine alive, but they grow old together.
        seconds = (process_time() - started) / len(group)
        for entry, source in enumerate(group):
            self._keep(source, machine, entry, seconds)
        return True

    def _load(self, machine: Machine, text: str, variables: Jv) -> bool:
        program = encode(text)
        _messages.clear()
        if self._prelude is not None:
            self._prelude.narrow_to(program)
        return bool(libjq.jq_compile_args(machine.state, program, variables))

    def _keep(self, source: Source, machine: Machine, entry: int, seconds: float) -> None:
        replaced = self._programs.pop(source, None)
        self._seconds += seconds - (replaced.seconds if replaced else 0)
        text = source.text
        sees_zone = needs_time_functions(text)
        self._programs[source] = Program(
            machine,
            entry,
            seconds,
            sees_position=sees_position(source),
            survives_bad_input="input" in text and ("try" in text or "?" in text),
            may_halt=sees_zone or any(map(text.__contains__, ("halt", "input", "debug", "stderr"))),
            sees_zone=sees_zone,
        )

    def _explain(self, source: Source) -> bytes:
        """jq's own words for what is wrong, which takes compiling the program as it was written."""
        if self._imports(source):
            return MODULES_REFUSED
        text, names = source
        variables = libjq.jv_object()
        for name in (*names, "ARGS", "JQ_BUILD_CONFIGURATION"):
            variables = libjq.jv_object_set(variables, libjq.string(encode(name)), libjq.jv_null())
        # Only a `module` directive is valid as written but not in brackets.
        return MODULES_REFUSED if self._load(Machine(), text, variables) else b"".join(_messages)
