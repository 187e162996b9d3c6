"""What a model is sent and must write, for one script against plain tool calls, in the demo's shop.

No model runs. The plain side is a best case: compact JSON, and every call that can go in one turn does.
"""

import json
import random

from examples.ecommerce import Shop, build
from scripted_tool import ScriptedTool
from tests.benchmarks.timing import print_table

CUSTOMERS, ORDERS, PAGE_SIZE = 30, 400, 50
ITEMS = ["tent", "stove", "lantern", "compass"]


def stocked_shop():
    store, chance = Shop(), random.Random(0)
    for number in range(4, CUSTOMERS + 1):
        tier = chance.choice(["basic", "premium"])
        store.query(
            "INSERT INTO users VALUES (?, ?, ?, ?)", number, f"Customer {number}", f"c{number}@example.com", tier
        )
    for number in range(105, 101 + ORDERS):
        order = (
            chance.randint(1, CUSTOMERS),
            chance.choice(ITEMS),
            1,
            chance.randint(10, 300),
            chance.choice(["pending", "shipped"]),
        )
        store.query("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?)", number, *order)

    def page_orders(page: int) -> dict:
        """One page of all orders, as {orders: [{id, user_id, item, quantity, total, status}], next_page}."""
        rows = store.query("SELECT * FROM orders LIMIT ? OFFSET ?", PAGE_SIZE, (page - 1) * PAGE_SIZE)
        return {"orders": rows, "next_page": page + 1 if page * PAGE_SIZE < ORDERS else None}

    return ScriptedTool.builder("shop").tools(build(store).tools).tool(page_orders, read_only=True).build()


# Each task's script, and the turn in which a plain agent could make each of the script's calls.
TASKS = {
    "paging: total of pending orders": (
        """page=1
while [ "$page" != null ]; do
  page_orders --page "$page" > page.json
  jq '.orders[] | select(.status == "pending") | .total' page.json
  page=$(jq .next_page page.json)
done | jq -s add""",
        lambda call: call.params["page"],
    ),
    "many tools: discounts for big premium spenders": (
        """for id in {1..30}; do
  [ "$(get_user --id $id | jq -r .tier)" = premium ] || continue
  if list_orders --user-id $id | jq -e 'map(.total) | add > 2000' > /dev/null; then
    create_discount --user-id $id --percent 10 | jq -r .code
  fi
done""",
        lambda call: ["get_user", "list_orders", "create_discount"].index(call.name),
    ),
    "one look-up": ("get_user --id 1 | jq -r .email", lambda call: 0),
}


def size(value):
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def rows():
    for task, (script, turn_of) in TASKS.items():
        shop = stocked_shop()
        result = shop.execute(script)
        assert result.success and result.text() == result.stdout, result.text()
        listing = [
            {"name": each.name, "description": each.description, "input_schema": each.input_schema}
            for each in shop.registered_tools()
        ]
        one_tool = {"name": shop.name, "description": shop.description(), "input_schema": shop.input_schema()}
        results = sum(len(call.output) for call in result.calls)
        written = sum(size({"name": call.name, "input": call.params}) for call in result.calls)
        turns = len(set(map(turn_of, result.calls)))
        yield [f"{task}: plain calls", len(result.calls), turns, f"{size(listing) + results:,}", f"{written:,}"]
        written = size({"name": shop.name, "input": {"commands": script}})
        yield [f"{task}: one script", len(result.calls), 1, f"{size(one_tool) + len(result.text()):,}", f"{written:,}"]


def main():
    print_table(["task", "calls", "round trips", "characters read: prompt and results", "characters written"], rows())
