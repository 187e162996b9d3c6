"""What a host writes to offer a tool: its definition, its callback's argument, and its way to fail."""

from __future__ import annotations

import json
import math
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field, replace
from threading import Lock
from typing import Any, Literal, Self, TypeAlias, get_args

from scripted_tool.support.json_data import compact_json, is_plain
from scripted_tool.support.media import extension_for, true_type
from scripted_tool.support.upload import Upload

#: Where the files in results go.
FILES = "/tmp/files"

#: What a call changed. That of a read is always "none".
Effect: TypeAlias = Literal["none", "done", "unknown"]
#: A note's text and its keys. With no text, it withdraws the notes that have one of those keys.
Note: TypeAlias = tuple[str | None, list[str]]


@dataclass(frozen=True)
class ToolDef:
    """A tool as the model sees it. Give it to `builder.tool` with a callback, which takes a `ToolArgs`.

    >>> from scripted_tool import ScriptedTool
    >>> schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    >>> double = ToolDef("double", "Double a number.", schema, read_only=True)
    >>> maths = ScriptedTool.builder("maths").tool(double, lambda args: 2 * args.params["n"]).build()
    >>> maths.execute("double --n 4").stdout
    '8\\n'
    """

    #: The command's name: letters, digits, `_`, `-` and `.`.
    name: str
    #: What the model is told of the tool. A short listing shows only its first sentence.
    description: str
    #: JSON Schema of an object, whose properties are the flags. Without one, any flag is taken, as a string.
    input_schema: Mapping[str, Any] = field(default_factory=dict, hash=False)
    _: KW_ONLY
    #: JSON Schema of the result. It is shown to the model, and results are not validated against it.
    output_schema: Mapping[str, Any] | None = field(default=None, hash=False)
    #: The tool changes nothing, so its calls may overlap and need no approval.
    read_only: bool = False
    #: Sending a call twice, with the same `call_id`, has the effect of sending it once.
    idempotent: bool = False
    #: The tool takes inherited input too, and not only what is piped or redirected straight into it.
    reads_stdin: bool = False
    #: Words by which `discover --tag` finds the tool.
    tags: Sequence[str] = ()
    #: The tool's group, in `discover` and in a prompt that is too short for every tool.
    category: str | None = None
    #: The most seconds for one call. Past it the call exits 124, with status "unknown".
    timeout: float | None = None
    #: This tool's calls in flight within one run.
    max_concurrency: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "tags", (self.tags,) if isinstance(self.tags, str) else tuple(self.tags))
        if not isinstance(self.name, str) or not isinstance(self.description, str):
            raise TypeError(f"a ToolDef's name and description must be strings: {self.name!r}, {self.description!r}")
        if not all(isinstance(mark, bool) for mark in (self.read_only, self.idempotent, self.reads_stdin)):
            raise TypeError(f"{self.name}: read_only, idempotent and reads_stdin must be True or False")
        if not all(isinstance(label, str) for label in (*self.tags, self.category or "")):
            raise TypeError(f"{self.name}: tags and category must be strings")
        if self.timeout is not None and not self.timeout > 0:
            raise ValueError(f"{self.name}: timeout must be above 0, not {self.timeout!r}")
        if self.max_concurrency is not None and not self.max_concurrency >= 1:
            raise ValueError(f"{self.name}: max_concurrency must be 1 or more, not {self.max_concurrency!r}")


@dataclass(slots=True)
class ToolArgs:
    """One call, as its callback is given it. A typed function gets it through a parameter annotated `ToolArgs`.

    The `param_*` methods convert text, which is how the flags of a tool without a schema arrive. They raise
    `ToolError` for a value that is not of the kind asked for.

    >>> ToolArgs({"limit": "20"}).param_int("limit", 10)
    20
    """

    #: The validated flags, by parameter name. A schema's defaults are not filled in.
    params: dict[str, Any]
    #: What was piped or redirected into the command, if anything.
    stdin: str | None = None
    #: What the host passed to `execute`.
    context: Any = None
    #: The call's `id`, which serves as an idempotency key.
    call_id: str = ""
    #: The tool that is being called.
    definition: ToolDef | None = field(default=None, repr=False, compare=False)
    #: The answers so far to what the callback has asked with `NeedsInput`, oldest first.
    inputs: tuple[Input, ...] = ()
    #: A person has allowed exactly this call.
    is_approved: bool = False
    #: When the call will be abandoned, by `time.monotonic`: at the tool's timeout or the run's, whichever is first.
    deadline: float = field(default=math.inf, repr=False, compare=False)
    _notes: list[Note] = field(default_factory=list, repr=False, compare=False)
    #: By path.
    _files: dict[str, bytes] = field(default_factory=dict, repr=False, compare=False)
    #: Held while the call may be taking effect. A run that abandons the call takes it if it can.
    _claim: Lock | None = field(default=None, repr=False, compare=False)

    @property
    def name(self) -> str:
        """The tool's name, as scripts call it."""
        return "" if self.definition is None else self.definition.name

    def note(self, text: str, *, unless: Iterable[str] = ()) -> None:
        """Add a hint for the model to `result.notes`. It is dropped if any call withdraws a key in `unless`.

        A tool that returns page 1 might say `args.note("there are more pages", unless=["page 2"])`, and the call
        for page 2 `args.withdraw("page 2")`.
        """
        self._notes.append((str(text), [unless] if isinstance(unless, str) else list(map(str, unless))))

    def withdraw(self, key: str) -> None:
        """Drop the run's notes that have this key."""
        self._notes.append((None, [str(key)]))

    def save_file(self, data: bytes, media_type: str | None = None) -> dict[str, Any]:
        """Give the script a file once the call ends. Return this, which has its `path`, `media_type` and `size`.

        The content decides the type where it can. It decides the name too, so a replay finds the same one.
        """
        from hashlib import sha256

        kind = true_type(data, media_type)
        path = f"{FILES}/{self.name}-{sha256(data).hexdigest()[:12]}{extension_for(kind)}"
        self._files[path] = data
        return {"path": path, "media_type": kind, "size": len(data)}

    @contextmanager
    def unsent(self) -> Iterator[None]:
        """Mark a wait that comes before any change, as in `with args.unsent(): rate_limiter.wait()`.

        If time runs out in the block, the call is recorded as not made, and not as "unknown". Whatever is raised in
        the block must end the callback.
        """
        if self._claim is not None:
            self._claim.release()
        yield
        if self._claim is not None and not self._claim.acquire(blocking=False):
            raise ToolError("the call was abandoned before it was sent")

    def param_str(self, name: str, default: str | None = None) -> str | None:
        """A parameter as text, or `default` if it is absent or null. A value of another type comes as JSON."""
        value = self.params.get(name)
        if value is None:
            return default
        if isinstance(value, Upload):
            return value.decode(errors="surrogateescape")
        if isinstance(value, str):
            return value
        return json.dumps(value, ensure_ascii=False) if is_plain(value) else compact_json(value)

    def param_int(self, name: str, default: int | None = None) -> int | None:
        """A parameter as an integer, or `default` if it is absent or null."""
        value = self._converted(name, "integer")
        return default if value is None else int(value)

    def param_float(self, name: str, default: float | None = None) -> float | None:
        """A parameter as a float, or `default` if it is absent or null."""
        value = self._converted(name, "number")
        return default if value is None else float(value)

    def param_bool(self, name: str, default: bool | None = None) -> bool | None:
        """A parameter as a boolean, or `default` if it is absent or null."""
        value = self._converted(name, "boolean")
        return default if value is None else bool(value)

    def _converted(self, name: str, kind: str) -> Any:
        from scripted_tool.params.values import read_scalar

        if (text := self.param_str(name)) is None:
            return None
        try:
            return read_scalar(text, kind)
        except ValueError:
            raise ToolError(f"--{name}: {text[:80]!r} is not of type {kind}", 2) from None


class ToolError(Exception):
    """Raised by a callback for a failure that the model should read, as in `raise ToolError("no such user")`.

    Of any other exception the model sees only the type's name.

    Args:
        message: Printed on the script's stderr, after the tool's name.
        exit_code: The command's exit status, from 1 to 255.
        effect: What a write changed: "none"; "unknown", as when the answer was lost; or "done", as when the write
            was made and a later step failed.
    """

    def __init__(self, message: str, exit_code: int = 1, *, effect: Effect = "none") -> None:
        if effect not in get_args(Effect):
            raise ValueError(f"a ToolError's effect must be 'none', 'done' or 'unknown', not {effect!r}")
        if not isinstance(exit_code, int) or not 1 <= exit_code <= 255:
            raise ValueError(f"a ToolError's exit_code must be from 1 to 255, not {exit_code!r}")
        super().__init__(message)
        #: What the model reads.
        self.message = str(message)
        self.exit_code = exit_code
        self.effect: Effect = effect


class NeedsInput(Exception):
    """Raised by a callback that has changed nothing yet, to ask a person. The run pauses, with a pending `input`.

    Once that is answered the callback is called again, and finds the answer at the end of `args.inputs`.
    `schema` is the JSON Schema of the answer. `state` is any JSON data that the callback wants back.
    The callback's `Tool` must have `asks_for_input=True`.
    """

    #: A server holds the call half done. Until it is answered, the record has a write as one of unknown effect.
    has_begun = False

    def __init__(self, message: str, schema: Mapping[str, Any] | None = None, *, state: Any = None) -> None:
        compact_json([schema and dict(schema), state])  # Or the whole journal would fail to be stored, later.
        super().__init__(message)
        #: The question, which the pending call shows as its `reason`.
        self.message = str(message)
        self.schema = schema
        self.state = state


class NeedsApproval(NeedsInput):
    """Raised by a callback that has changed nothing yet, to ask a person whether to make the call.

    If they allow it, the callback is called again, with `args.is_approved` set. Its `Tool` must have
    `asks_for_input=True`.
    """


@dataclass(frozen=True, slots=True)
class Input:
    """A person's answer to `NeedsInput`."""

    #: What they filled in, or None if they declined.
    content: dict[str, Any] | None
    #: What the callback passed to `NeedsInput` as `state`.
    state: Any = None


#: Sync or async.
Callback: TypeAlias = Callable[[ToolArgs], Any]
#: `function(args, proceed)`, sync or async. `proceed(args)` makes the call; an async function awaits it.
Around: TypeAlias = Callable[[ToolArgs, Callback], Any]


@dataclass(frozen=True, slots=True)
class ApprovalRequest:
    """What an approval hook is asked about: a validated call to a tool that is not marked `read_only`."""

    #: The tool's name.
    name: str
    #: A copy of the parameters that would be sent. Changing it changes nothing.
    params: dict[str, Any]
    #: The call's line in the script, from 1.
    line: int
    #: What was piped or redirected into the command, if anything.
    stdin: str | None
    #: What the host passed to `execute`.
    context: Any
    #: The tool that would be called.
    definition: ToolDef
    #: The call's `id`.
    id: str = ""


@dataclass(frozen=True, slots=True)
class Pause:
    """An approval hook's answer when a person must decide, as in `amount <= 100 or Pause("needs a manager")`."""

    #: What the person is told, as the pending call's `reason`.
    reason: str = "needs approval"


@dataclass(frozen=True, slots=True)
class Done:
    """An answer to `resume` for a write that was in flight at a crash: it did happen, so do not send it again."""

    #: What its callback would have returned.
    output: Any = None


#: True allows the call, and `Pause` leaves it to a person. A string denies it with that reason, as does anything else.
ApprovalHook: TypeAlias = Callable[[ApprovalRequest], bool | str | Pause | Awaitable[bool | str | Pause]]
#: For a pending call. True allows it, and False or a reason denies it. A doubt also takes `Done`, and an input a dict.
Answer: TypeAlias = bool | str | Done | Mapping[str, Any]


@dataclass(frozen=True)
class Tool:
    """A definition with its callback, as sources such as `mcp.stdio` give them. Add one with `builder.tool`."""

    #: What the model sees.
    definition: ToolDef
    #: Makes a call, given its `ToolArgs`. Sync or async.
    callback: Callback
    #: Where an imported tool came from. It becomes a prefix if the name is taken.
    source: str | None = None
    #: Its results may hold `[redacted]` in place of a credential, so no write beside it may hold that.
    redacts: bool = False
    #: The tool's own approval hook, such as a framework's mark. It is asked beside the builder's, even for a read.
    approve: ApprovalHook | None = None
    #: Whether its callback may raise `NeedsInput`, so that a run must keep a journal.
    asks_for_input: bool = False
    #: Given the run's `context`, names the upstream session that a call would now use, without connecting.
    #: A paused run can so tell that the session it used is lost. It gives None if there is none.
    session: Callable[[Any], str | None] | None = None
    #: What its source says of how to use all its tools. The prompt and `help` show that once.
    instructions: str = ""
    #: What it sends for each parameter that is left out. A call gets them before anyone is asked to approve it.
    defaults: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def replace(self, *, callback: Callback | None = None, **fields: Any) -> Self:
        """This tool with another `callback` or other `ToolDef` fields, as in `tool.replace(read_only=True)`."""
        definition = replace(self.definition, **fields)
        return replace(self, definition=definition, callback=self.callback if callback is None else callback)
