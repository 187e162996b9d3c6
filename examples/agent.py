"""A real model works the shop of `ecommerce.py`, and each script that it writes is shown with what it reads back.

    pip install 'scripted-tool[anthropic]'
    ANTHROPIC_API_KEY=... python examples/agent.py ["What should it do?"]

MODEL chooses another model.
"""

import os
import sys
from textwrap import indent

from anthropic import Anthropic, APIError
from ecommerce import shop, store

from scripted_tool.adapters.anthropic import as_tool

TASK = "Give 15% off to each premium customer (ids 1 to 3) who has spent 100 or more, and tell me their codes."


def main() -> None:
    if not os.environ.get("ANTHROPIC_API_KEY"):
        sys.exit("Set ANTHROPIC_API_KEY to run this. examples/ecommerce.py shows the same shop with no key.")
    runner = Anthropic().beta.messages.tool_runner(
        model=os.environ.get("MODEL", "claude-sonnet-5-6"),
        max_tokens=4096,
        max_iterations=10,
        tools=[as_tool(shop)],
        messages=[{"role": "user", "content": " ".join(sys.argv[1:]) or TASK}],
    )
    for message in runner:
        for block in message.content:
            if block.type == "text":
                print(block.text)
            elif block.type == "tool_use":
                print(indent(str(block.input.get("commands")), "$ "))
        if results := runner.generate_tool_call_response():
            for result in results["content"]:
                print(result["content"])
    print("Discounts now in the database:", store.query("SELECT * FROM discounts"))


if __name__ == "__main__":
    try:
        main()
    except APIError as error:
        sys.exit(f"The API call failed: {error}")
