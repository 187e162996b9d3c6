"""The shop pauses on a batch of discounts, and another process approves some and denies the rest.

Run it with `python examples/approvals.py`. It needs no key and no network.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from ecommerce import shop

from scripted_tool import ApprovalRequest, Pause, RunStore, ScriptedTool

SCRIPT = """\
for id in 1 2 3; do
  percent=$(list_orders --user-id $id | jq 'map(.total) | add / 8 | floor + 5')
  create_discount --user-id $id --percent $percent | jq -r .code
done
create_discount --user-id 3 --percent 20 | jq -r .code
"""


def approve(request: ApprovalRequest) -> bool | Pause:
    return request.params["percent"] <= 10 or Pause("over 10% needs a manager")


def build(path: str) -> ScriptedTool:
    """Both processes build the same tool. All that they share is the file of runs."""
    return shop.to_builder().approve(approve).store(RunStore(path)).build()


def agent(path: str) -> None:
    result = build(path).execute(SCRIPT, run_id="spring-sale", owner="marketing")
    print(f"=== The agent's process: exit {result.exit_code} ===\n{result.text()}", flush=True)


def manager(path: str) -> None:
    tool = build(path)
    for run in tool.store.runs(state="paused"):
        print(f"=== The manager's process: {run.run_id} ===")
        answers = {call.id: call.params["percent"] <= 25 or "25% is the most we give" for call in run.pending}
        for call in run.pending:
            print(f"{call.name} {call.params}: {'approved' if answers[call.id] is True else 'denied'}")
        result = tool.resume(run.run_id, answers, owner=run.owner)
        print(f"\n=== The whole run: exit {result.exit_code} ===\n{result.text()}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "runs.db"))
        agent(path)
        subprocess.run([sys.executable, __file__, path], check=True)


if __name__ == "__main__":
    manager(sys.argv[1]) if sys.argv[1:] else main()
