"""A real Temporal dev server on loopback, and a worker for it.

python -m tests.support.temporal ADDRESS TASK_QUEUE STORE LEDGER
"""

import asyncio
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from temporalio.client import Client
from temporalio.worker import Worker

from scripted_tool import NeedsInput, Pause, RunStore, ScriptedTool, Tool, ToolDef
from scripted_tool.adapters.temporal import ScriptWorkflow, as_activity


@contextmanager
def dev_server():
    """Gives its address."""
    if not (program := shutil.which("temporal")):
        pytest.skip("the Temporal CLI (temporal) is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"127.0.0.1:{port}"
    command = [program, "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={port}", "--log-level=never"]
    command += ["--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=60"]
    # Without these the server would ask the internet for news of releases.
    env = {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}
    command += ["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any(f":{port}" in line for line in server.stdout), "the Temporal server did not start"
            yield address
        finally:
            server.kill()


def build(store, ledger):
    def record(text):
        with open(ledger, "a") as file:
            file.write(f"{text}\n")
        return text

    def pay(args):
        return record(f"{args.context} paid {args.params['amount']}")

    async def hang(args):
        record("hanging")
        try:
            await asyncio.Event().wait()
        finally:
            record("cancelled")

    def book(args):
        if not args.inputs:
            raise NeedsInput("How many?", {"type": "object", "properties": {"output": {"type": "integer"}}})
        return args.inputs[0].content

    return (
        ScriptedTool.builder("bank")
        .tools([(ToolDef("pay", ""), pay), (ToolDef("hang", ""), hang)])
        .tool(Tool(ToolDef("book", ""), book, asks_for_input=True))
        .approve(lambda request: int(request.params.get("amount", 0)) <= 100 or Pause("needs a manager"))
        .store(store)
        .build()
    )


def worker(client, queue, tool, *workflows):
    attempt = as_activity(tool, lambda run: {"context": f"secret-{run.owner}"})
    # With no cache each workflow task is a replay, and none waits ten seconds for a worker that has gone.
    return Worker(
        client, task_queue=queue, workflows=[ScriptWorkflow, *workflows], activities=[attempt], max_cached_workflows=0
    )


async def main(address, queue, location, ledger):
    await worker(await Client.connect(address), queue, build(RunStore(location), Path(ledger))).run()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
