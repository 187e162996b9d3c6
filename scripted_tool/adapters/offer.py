"""What every framework needs of a `ScriptedTool`: an entry in the model's list of tools, and a reply to each call."""

from __future__ import annotations

import json
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, TypeVar, Unpack

from scripted_tool.definition import Answer
from scripted_tool.limits import Limits
from scripted_tool.result import Attachment, Listener, PendingCall, ScriptResult
from scripted_tool.run.foreign import Caller, is_framework_pause
from scripted_tool.run.state import Request
from scripted_tool.sources.naming import command_name
from scripted_tool.support.log import log
from scripted_tool.support.text import clipped, shown
from scripted_tool.tool import ScriptedTool

if TYPE_CHECKING:
    from scripted_tool import Workspace

_LONGEST_NAME = 64
_SAFE_NAME = re.compile(rf"[A-Za-z0-9_-]{{1,{_LONGEST_NAME}}}")
#: As base64 it is 5 MB, past which Anthropic refuses the whole request.
_LARGEST_IMAGE = 3_750_000
_IMAGES_ONLY = f"only PNG, JPEG, GIF and WebP images of up to {_LARGEST_IMAGE:,} bytes can be"

Block = TypeVar("Block")
Answers: TypeAlias = Mapping[str, Answer]
#: Gives answers to go on with, or None to leave the run waiting. Under `aanswer` it may be async.
PauseHandler: TypeAlias = Callable[[ScriptResult], Answers | Awaitable[Answers | None] | None]


class RunOptions(TypedDict, total=False):
    """What `execute` takes."""

    #: The limits of each run, in place of the builder's.
    limits: Limits | None
    #: What callbacks get as `args.context`, in place of the framework's.
    context: Any
    #: Where files last between runs.
    workspace: Workspace | None
    #: Is called with each `Event`, as it happens.
    on_event: Listener | None
    #: Whose runs these are. Only the same owner can resume one.
    owner: object


class Options(RunOptions, total=False):
    """The keywords that every adapter takes, as in `as_tool(shop, max_chars=2000, context=user)`."""

    #: The name that the model calls, in place of the `ScriptedTool`'s: up to 64 letters, digits, `_` and `-`.
    name: str
    #: The most characters in the description.
    max_chars: int | None
    #: Is given each paused result that the framework cannot put to a person, and returns the answers or None.
    on_pause: PauseHandler | None


@dataclass(frozen=True, slots=True)
class Reply:
    """The answer to one of a model's tool calls."""

    #: What the model reads.
    text: str
    #: Whether the script failed, or the arguments held none. A pause is no error.
    is_error: bool
    #: None if the arguments held no script.
    result: ScriptResult | None = field(default=None, repr=False, compare=False)

    @property
    def paused(self) -> bool:
        """Whether it waits for `Offer.resume`. That is no error, and `text` tells the model not to send it again."""
        return self.result is not None and self.result.paused

    @property
    def run_id(self) -> str | None:
        """What to pass to `Offer.resume`, if it is paused."""
        return None if self.result is None else self.result.run_id

    @property
    def pending(self) -> list[PendingCall]:
        """The calls that wait for a person."""
        return [] if self.result is None else self.result.pending

    @property
    def attachments(self) -> list[Attachment]:
        """The files that the script gave to `attach`."""
        return [] if self.result is None else self.result.attachments

    def content(self, text: Callable[[str], Block], image: Callable[[Attachment], Block]) -> str | list[Block]:
        """In a provider's form: a block of text and one for each image, or only the text if there is no image.

        The text says which attachments are left out.
        """
        images = [each for each in self.attachments if each.is_image and len(each.data) <= _LARGEST_IMAGE]
        told = self._telling([each for each in self.attachments if each not in images], _IMAGES_ONLY)
        return [text(told), *map(image, images)] if images else told

    def text_alone(self) -> str:
        """For a form that carries no file. It says so, if any was attached."""
        return self._telling(self.attachments, "only text can be")

    def _telling(self, left_out: list[Attachment], reason: str) -> str:
        if self.result is None or not left_out:
            return self.text
        note = f"not shown to you, since {reason}: {', '.join(clipped(each.name, 80) for each in left_out)}"
        return replace(self.result, notes=[*self.result.notes, note]).text()


class BadInput(Exception):
    """The model's arguments hold no script."""

    def reply(self) -> Reply:
        advice = 'send {"commands": "<bash script>"}'
        return Reply(f"{self}; {advice}\nnothing was run".encode("utf-8", "replace").decode(), is_error=True)


class Offer:
    """A `ScriptedTool` as a model is offered it, for a framework that has no adapter here.

    Give the model its `name`, `description` and `input_schema`, and pass each tool call's arguments to `answer`.
    `options` apply to every run, unless `answer` is given others.

    >>> offer = Offer(ScriptedTool.builder("shop").build())
    >>> offer.answer('{"commands": "echo hello"}').text
    'hello\\n'
    """

    def __init__(self, tool: ScriptedTool, **options: Unpack[Options]) -> None:
        if not isinstance(tool, ScriptedTool):
            raise TypeError(f"expected a ScriptedTool, such as `builder.build()` gives, not {type(tool).__name__}")
        if unknown := sorted(options.keys() - Options.__optional_keys__):
            raise TypeError(f"unknown option {unknown[0]!r}; there are: {', '.join(sorted(Options.__optional_keys__))}")
        if (workspace := options.get("workspace")) is not None:
            from scripted_tool.workspace.workspace import require_workspace

            require_workspace(workspace)
        #: The tool's name, for the model.
        self.name = options.pop("name", command_name(tool.name)[:_LONGEST_NAME])
        if not _SAFE_NAME.fullmatch(self.name):
            raise ValueError(f"{self.name!r} cannot name a tool: use up to {_LONGEST_NAME} letters, digits, _ and -")
        # The description states the limits.
        if (limits := options.pop("limits", None)) is not None:
            tool = tool.to_builder().limits(limits).build()
        #: The tool's description, for the model.
        self.description = tool.description(options.pop("max_chars", None), workspace=options.get("workspace"))
        #: JSON Schema of the model's arguments, `{"commands": "<script>"}`.
        self.input_schema = tool.input_schema()
        self.tool = tool
        self._on_pause = options.pop("on_pause", None)
        self.options: RunOptions = options

    def answer(
        self,
        arguments: object,
        *,
        run_id: str | None = None,
        caller: Caller | None = None,
        **options: Unpack[RunOptions],
    ) -> Reply:
        """Run the script in a model's arguments, given parsed or as JSON text. Nothing in them makes this raise.

        `run_id` is as for `execute`. `caller` is for the adapters of frameworks that pause by an exception.
        """
        try:
            script = script_in(arguments)
        except BadInput as problem:
            return problem.reply()
        return self._settled(self.tool._launch(script, self._request(run_id, caller, options)).run(), options)

    async def aanswer(
        self,
        arguments: object,
        *,
        run_id: str | None = None,
        caller: Caller | None = None,
        **options: Unpack[RunOptions],
    ) -> Reply:
        """`answer` for an event loop."""
        try:
            script = script_in(arguments)
        except BadInput as problem:
            return problem.reply()
        result = await self.tool._launch(script, self._request(run_id, caller, options)).arun()
        return await self._asettled(result, options)

    def resume(self, run_id: str, answers: Answers, **options: Unpack[RunOptions]) -> Reply:
        """Go on with a paused reply's run, as `ScriptedTool.resume` does."""
        return self._settled(self.tool.resume(run_id, answers, **self.options | options), options)

    async def aresume(self, run_id: str, answers: Answers, **options: Unpack[RunOptions]) -> Reply:
        """`resume` for an event loop."""
        return await self._asettled(await self.tool.aresume(run_id, answers, **self.options | options), options)

    def _request(self, run_id: str | None, caller: Caller | None, options: RunOptions) -> Request:
        return Request(**self.options | options, run_id=run_id, caller=caller)

    def _settled(self, result: ScriptResult, options: RunOptions) -> Reply:
        with _leaving_it_paused():
            while result.paused and self._on_pause is not None:
                if isawaitable(answers := self._on_pause(result)):
                    raise TypeError("an async on_pause needs the async form of the adapter")
                if not answers or not _answers_any(answers, result):
                    break
                result = self.tool.resume(str(result.run_id), answers, **self.options | options)
        return reply_to(result)

    async def _asettled(self, result: ScriptResult, options: RunOptions) -> Reply:
        with _leaving_it_paused():
            while result.paused and self._on_pause is not None:
                if isawaitable(answers := self._on_pause(result)):
                    answers = await answers
                if not answers or not _answers_any(answers, result):
                    break
                result = await self.tool.aresume(str(result.run_id), answers, **self.options | options)
        return reply_to(result)


@contextmanager
def _leaving_it_paused() -> Iterator[None]:
    """A runner would show the model an exception as the script's failure, and the model would send it again."""
    try:
        yield
    except Exception as error:
        if is_framework_pause(error):
            raise
        log.error("on_pause failed, so the run stays paused", exc_info=error)


def _answers_any(answers: Answers, paused: ScriptResult) -> bool:
    return any(call.id in answers for call in paused.pending)


def script_in(arguments: object) -> str:
    """No framework holds a model to the schema, so this does."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except (ValueError, RecursionError) as error:
            raise BadInput(f"the arguments are not valid JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise BadInput(f"the arguments must be an object, not {shown(arguments)}")
    if unknown := [key for key in arguments if key != "commands"]:
        raise BadInput(f"unknown argument {shown(unknown[0])}")
    if "commands" not in arguments:
        raise BadInput('"commands" is missing')
    if not isinstance(script := arguments["commands"], str):
        raise BadInput(f'"commands" must be a string, not {shown(script)}')
    return script


def reply_to(result: ScriptResult) -> Reply:
    # Some providers refuse an empty result, and models take one for a fault.
    return Reply(result.text() or "(no output)", not (result.success or result.paused), result)
