"""A Python tool, a Deno tool and jq on one workspace, over two turns. It needs the `deno` extra, and no network.

Run it with `python examples/workspace.py`.
"""

import tempfile
from pathlib import Path
from textwrap import dedent, indent

from scripted_tool import ScriptedTool, Workspace
from scripted_tool.sources import deno

REGIONS = ("north", "south", "west")
TURNS = (
    # The large result goes to a file, and the model sees one line of it.
    """
    fetch_orders --count 5000 > orders.json
    jq -c '{orders: length, first: .[0]}' orders.json
    """,
    # A fresh shell, with the same files: nothing is fetched again.
    """
    jq 'map(select(.total >= 400))' orders.json > large.json
    summarize_orders --orders large.json --report report.csv | jq -r '"Best of \\(.regions): \\(.best)"'
    cat report.csv
    """,
)


def fetch_orders(count: int) -> list[dict[str, int | str]]:
    """Fetch the latest orders."""
    return [{"id": n, "region": REGIONS[n * n % 7 % 3], "total": n * 37 % 500} for n in range(1, count + 1)]


def build() -> ScriptedTool:
    code_tools = deno.load(Path(__file__).with_name("workspace_tools"), {"summarize_orders": {"currency": "EUR"}})
    return ScriptedTool.builder("sales").tool(fetch_orders, read_only=True).tools(code_tools).build()


def main() -> None:
    sales = build()
    with tempfile.TemporaryDirectory() as storage:
        workspace = Workspace(storage=storage, id="chat-1")
        print(sales.system_prompt(workspace=workspace))
        for number, turn in enumerate(TURNS, 1):
            script = dedent(turn).strip()
            result = sales.execute(script, workspace=workspace)
            print(f"\n=== Turn {number} ===\n{indent(script, '$ ')}\n\n{result.text()}")
        log = workspace.logs()[-1].read_text(encoding="utf-8")
        print(f"Files: {', '.join(workspace.list())}\n\nThe log of the last turn:\n{log}")


if __name__ == "__main__":
    main()
