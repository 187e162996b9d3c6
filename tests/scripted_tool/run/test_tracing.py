"""Spans and log records."""

import logging
import subprocess
import sys

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from scripted_tool import Limits, ScriptedTool
from tests.support.kit import both_entries, run


async def look(word: str):
    with trace.get_tracer_provider().get_tracer("host").start_as_current_span("query"):
        return word


def crash(word: str):
    raise KeyError(word)


TOOL = ScriptedTool.builder("shop").tool(look, read_only=True).tool(crash).build()
SCRIPT = "look --word private & look --word private & wait; crash --word private"


@pytest.fixture
def spans(monkeypatch):
    """A provider can be set only once in a process, so this one is patched in."""
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter.get_finished_spans


@both_entries
def test_a_span_for_the_script_and_a_child_for_each_call(entry, spans, caplog):
    with trace.get_tracer_provider().get_tracer("host").start_as_current_span("turn"):
        run(entry, TOOL, SCRIPT)
    names = {span.context.span_id: span.name for span in spans()}
    assert sorted((names[span.parent.span_id], span.name) for span in spans() if span.parent) == [
        *[("execute_tool look", "query")] * 2,
        ("execute_tool shop", "execute_tool crash"),
        *[("execute_tool shop", "execute_tool look")] * 2,
        ("turn", "execute_tool shop"),
    ]
    [failed] = [span for span in spans() if span.name == "execute_tool crash"]
    assert not failed.status.is_ok
    assert dict(failed.attributes) == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "crash",
        "scripted_tool.status": "error",
        "error.type": "KeyError",
    }
    assert not any("private" in span.to_json() for span in spans())
    assert "Failed to detach" not in caplog.text


def test_a_run_that_is_cut_short_says_why(spans):
    TOOL.execute("look --word a; look --word b", limits=Limits(max_tool_calls=1))
    assert spans()[-1].attributes["error.type"] == "limit"


def test_log_records_without_a_provider(caplog):
    caplog.set_level(logging.DEBUG, "scripted_tool.trace")
    TOOL.execute(SCRIPT)
    lines = [record.getMessage() for record in caplog.records if record.name == "scripted_tool.trace"]
    assert [line.partition(" duration=")[0] for line in lines] == [
        *["call look: status=ok"] * 2,
        "call crash: status=error error=KeyError",
        "script shop: exit_code=1 error=exit_code",
    ]


def test_nothing_optional_is_imported_by_a_run():
    program = (
        "import sys; from scripted_tool import ScriptedTool; ScriptedTool.builder('a').build().execute('help');"
        "print({'opentelemetry', 'mcp', 'httpx', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
