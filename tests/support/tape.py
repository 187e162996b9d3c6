"""An executor that records a run's calls as JSON, and one that replays them.

python -m tests.support.tape TAPE SCRIPT    replays, and prints what it observed
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

from scripted_tool import ScriptedTool, ToolDef
from scripted_tool.run.call import Call, Outcome


def with_transport(tool, transport):
    return ScriptedTool(replace(tool._settings, transport=transport))


def recording(tape, send):
    def send_and_record(call, context):
        outcome = send(call, context)
        tape.append([call.to_json(), outcome.to_json()])
        return outcome

    return send_and_record


def replaying(tape, _send):
    def answer(call, _context):
        # By content, since jobs may reach their calls in another order.
        entry = next(entry for entry in tape if Call.from_json(entry[0])._replace(id=call.id) == call)
        tape.remove(entry)
        return Outcome.from_json(entry[1])

    return answer


def build(callback):
    builder = ScriptedTool.builder("taped").tool(ToolDef("fetch", "", read_only=True), callback)
    return builder.tool(ToolDef("store", "", reads_stdin=True), callback).build()


def observed(tool, script):
    """The exact output, the exit code and the record."""
    output = []
    result = tool.execute(script, on_event=lambda event: output.append(event.data))
    calls = sorted([call.name, call.status, call.effect, call.output] for call in result.calls)
    return json.dumps([b"".join(output).hex(), result.exit_code, calls])


if __name__ == "__main__":
    tape = json.loads(Path(sys.argv[1]).read_text())
    tool = build(lambda _: sys.stdout.write("a callback was made"))
    print(observed(with_transport(tool, lambda send: replaying(tape, send)), sys.argv[2]))
