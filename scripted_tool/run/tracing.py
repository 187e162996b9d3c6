"""A span for each script and each call with OpenTelemetry; log records without it.

Only names, statuses, durations and exception types are recorded: scripts, arguments, results and exception text
may hold secrets.
"""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, Self

from scripted_tool.run.call import Call, Executor, Outcome
from shell import Context, monotonic

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

_log = logging.getLogger("scripted_tool.trace")


class RunOutcome(Protocol):
    @property
    def exit_code(self) -> int: ...
    @property
    def error(self) -> Any: ...


class Observer:
    """Watches one script or one call. This base class is used when nobody is listening."""

    __slots__ = ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        pass

    def finish(self, outcome: Outcome) -> None:
        """Note how a call ended."""

    def conclude(self, result: RunOutcome) -> None:
        """Note how a script ended."""

    def child(self, name: str) -> Observer:
        return self


class _Observed(Observer):
    __slots__ = ("facts", "failure")

    def __init__(self) -> None:
        self.facts: dict[str, str | int] = {}
        #: A short, low-cardinality word for what went wrong.
        self.failure: str | None = None

    def finish(self, outcome: Outcome) -> None:
        self.facts["status"] = outcome.status
        if outcome.status != "ok":
            self.failure = outcome.status if outcome.exception is None else type(outcome.exception).__name__

    def conclude(self, result: RunOutcome) -> None:
        self.facts["exit_code"] = result.exit_code
        if result.exit_code:
            self.failure = "exit_code" if result.error is None else result.error.kind

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(self.failure or (kind.__name__ if kind else None))

    def close(self, failure: str | None) -> None:
        raise NotImplementedError


class _Logged(_Observed):
    __slots__ = ("level", "started", "subject")

    def __init__(self, subject: str, level: int) -> None:
        super().__init__()
        self.subject = subject
        self.level = level
        self.started = monotonic()

    def child(self, name: str) -> _Logged:
        return _Logged(f"call {name}", logging.DEBUG)

    def close(self, failure: str | None) -> None:
        facts = self.facts | ({"error": failure} if failure else {})
        details = "".join(f" {key}={value}" for key, value in facts.items())
        _log.log(self.level, "%s:%s duration=%.1fms", self.subject, details, (monotonic() - self.started) * 1000)


class _Spanned(_Observed):
    """Current while it is open, so that the spans of a callback nest under it."""

    __slots__ = ("span", "token", "tracer")

    def __init__(self, tracer: Tracer, name: str, parent: _Spanned | None = None) -> None:
        from opentelemetry import context, trace

        super().__init__()
        self.tracer = tracer
        self.span: Span = tracer.start_span(
            f"execute_tool {name}",
            context=trace.set_span_in_context(parent.span) if parent else None,
            attributes={"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name},
        )
        self.token = context.attach(trace.set_span_in_context(self.span))

    def child(self, name: str) -> _Spanned:
        return _Spanned(self.tracer, name, self)

    def close(self, failure: str | None) -> None:
        from opentelemetry import context, trace

        context.detach(self.token)
        self.span.set_attributes({f"scripted_tool.{key}": value for key, value in self.facts.items()})
        if failure:
            self.span.set_attribute("error.type", failure)
            self.span.set_status(trace.StatusCode.ERROR)
        self.span.end()


_UNOBSERVED = Observer()


def _observer(name: str) -> Observer:
    # A host that has set a tracer provider has imported the API, so there is never a reason to import it here.
    if (api := sys.modules.get("opentelemetry.trace")) is not None and hasattr(api, "get_tracer_provider"):
        provider = api.get_tracer_provider()
        if type(provider) not in (api.ProxyTracerProvider, api.NoOpTracerProvider):
            return _Spanned(provider.get_tracer("scripted_tool"), name)
    return _Logged(f"script {name}", logging.INFO) if _log.isEnabledFor(logging.INFO) else _UNOBSERVED


class Trace:
    """A context manager around one run."""

    __slots__ = ("_name", "_observer", "is_observed", "is_traced_apart")

    def __init__(self, name: str) -> None:
        self._name = name
        self.is_observed = False
        #: Whether a call was started early, and got its span then.
        self.is_traced_apart: Callable[[Call, Context], bool] | None = None

    def __enter__(self) -> Self:
        self._observer = _observer(self._name)
        self.is_observed = self._observer is not _UNOBSERVED
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._observer.__exit__(kind)

    def call(self, send: Executor, call: Call, context: Context) -> Outcome:
        """Send a call under a span of its own, unless it has had one."""
        has_span = self.is_traced_apart is not None and self.is_traced_apart(call, context)
        return send(call, context) if has_span else self.in_span(send, call, context)

    def in_span(self, send: Executor, call: Call, context: Context) -> Outcome:
        with self._observer.child(call.name) as span:
            outcome = send(call, context)
            span.finish(outcome)
            return outcome

    def finish(self, result: RunOutcome) -> None:
        """Note the run's exit code and the kind of its error."""
        self._observer.conclude(result)
