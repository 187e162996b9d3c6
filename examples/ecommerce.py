"""A shop in SQLite, driven by the scripts that an agent would send. It needs no key and no network.

Run it with `python examples/ecommerce.py`, or serve it with `scripted-tool serve --tools examples.ecommerce:shop`.
"""

import sqlite3
import threading
from textwrap import dedent, indent
from typing import Any, Literal

from scripted_tool import Limits, ScriptedTool, ToolArgs, ToolDef, ToolError

SEED = """
CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT, email TEXT, tier TEXT);
CREATE TABLE inventory (item TEXT PRIMARY KEY, quantity INTEGER, price REAL);
CREATE TABLE orders (id INTEGER PRIMARY KEY, user_id INTEGER, item TEXT, quantity INTEGER, total REAL, status TEXT);
CREATE TABLE discounts (code TEXT PRIMARY KEY, user_id INTEGER, percent INTEGER);

INSERT INTO users VALUES
    (1, 'Ingrid Berg', 'ingrid@example.com', 'premium'),
    (2, 'Tomás Rivera', 'tomas@example.com', 'basic'),
    (3, 'Amara Okafor', 'amara@example.com', 'premium');
INSERT INTO inventory VALUES ('tent', 4, 289.0), ('stove', 0, 64.5), ('lantern', 31, 22.25), ('compass', 12, 18.0);
INSERT INTO orders VALUES
    (101, 1, 'tent', 1, 289.0, 'delivered'),
    (102, 1, 'lantern', 2, 44.5, 'pending'),
    (103, 2, 'stove', 1, 64.5, 'pending'),
    (104, 3, 'compass', 1, 18.0, 'shipped');
"""

GET_USER = ToolDef(
    "get_user",
    "Fetch a customer.",
    {"type": "object", "properties": {"id": {"type": "integer", "minimum": 1}}, "required": ["id"]},
    output_schema={
        "type": "object",
        "properties": {
            "id": {"type": "integer"},
            "name": {"type": "string"},
            "email": {"type": "string"},
            "tier": {"enum": ["basic", "premium"]},
        },
        "required": ["id", "name", "email", "tier"],
    },
    read_only=True,
)
CREATE_DISCOUNT = ToolDef(
    "create_discount",
    "Give a customer a discount, and return its code as {code, user_id, percent}.",
    {
        "type": "object",
        "properties": {"user_id": {"type": "integer"}, "percent": {"type": "integer", "minimum": 1, "maximum": 50}},
        "required": ["user_id", "percent"],
    },
)


class Shop:
    """Calls under `&` or `aexecute` come from other threads, so the one connection is behind a lock."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.row_factory = sqlite3.Row
        self._database.executescript(SEED)

    def query(self, sql: str, *values: Any) -> list[dict[str, Any]]:
        with self._lock, self._database:
            return [dict(row) for row in self._database.execute(sql, values)]

    # Two tools are a ToolDef with a callback, and two are typed functions.

    def get_user(self, args: ToolArgs) -> dict[str, Any]:
        return self._user(args.params["id"])

    def create_discount(self, args: ToolArgs) -> dict[str, Any]:
        user, percent = self._user(args.params["user_id"]), args.params["percent"]
        code = f"SAVE{percent}-U{user['id']}"
        try:
            self.query("INSERT INTO discounts VALUES (?, ?, ?)", code, user["id"], percent)
        except sqlite3.IntegrityError:
            raise ToolError(f"this customer already has {code}") from None
        return {"code": code, "user_id": user["id"], "percent": percent}

    def list_orders(
        self, user_id: int, status: Literal["pending", "shipped", "delivered"] | None = None
    ) -> list[dict[str, Any]]:
        """List a customer's orders, each as {id, item, quantity, total, status}.

        Args:
            status: Only orders in this state.
        """
        orders = self.query("SELECT id, item, quantity, total, status FROM orders WHERE user_id = ?", user_id)
        return [order for order in orders if status in (None, order["status"])]

    def get_inventory(self, item: str) -> dict[str, Any]:
        """Look up an item's stock, as {item, quantity, price}."""
        for row in self.query("SELECT * FROM inventory WHERE item = ?", item):
            return row
        known = ", ".join(row["item"] for row in self.query("SELECT item FROM inventory"))
        raise ToolError(f"no such item; there are: {known}")

    def _user(self, user_id: int) -> dict[str, Any]:
        for row in self.query("SELECT * FROM users WHERE id = ?", user_id):
            return row
        raise ToolError(f"there is no customer {user_id}")


def build(store: Shop) -> ScriptedTool:
    return (
        ScriptedTool.builder("shop")
        .short_description("Customers, orders, stock and discounts of an outdoor shop")
        .tool(GET_USER, store.get_user)
        .tool(store.list_orders, read_only=True)
        .tool(store.get_inventory, read_only=True)
        .tool(CREATE_DISCOUNT, store.create_discount)
        .env("STORE", "Fjell & Co")
        .limits(Limits(timeout=10))
        .build()
    )


SCRIPTS = {
    "A look-up piped to jq": """
        get_user --id 1 | jq -r '"\\(.name) <\\(.email)>"'
    """,
    "A report over several tools": """
        for id in 1 2 3; do get_user --id $id > user$id.json & done; wait
        echo "Pending orders at $STORE"
        for id in 1 2 3; do
          list_orders --user-id $id --status pending | jq -r '.[].item' | while read -r item; do
            stock=$(get_inventory --item "$item" | jq .quantity)
            printf '%s: %s, %d in stock\\n' "$(jq -r .name user$id.json)" "$item" "$stock"
          done
        done
    """,
    "A discount, only for premium customers who have spent 100": """
        for id in 1 2 3; do
          tier=$(get_user --id $id | jq -r .tier)
          spent=$(list_orders --user-id $id | jq 'map(.total) | add | floor')
          if [[ $tier == premium ]] && (( spent >= 100 )); then
            create_discount --user-id $id --percent 15 | jq -r .code
          fi
        done
    """,
    "A failure with a fallback": """
        get_inventory --item kayak || get_inventory --item tent
    """,
    "A wrong write is stopped: bash would take the failed look-up for an empty shelf, and give a discount": """
        stock=$(get_inventory --item kayak | jq .quantity)
        (( stock > 0 )) || create_discount --user-id 2 --percent 50
    """,
    "A typo on line 2 stops line 1 too": """
        create_discount --user-id 3 --percent 10
        create_discount --user-id 2 --precent 10
    """,
}

store = Shop()
shop = build(store)


def main() -> None:
    print(shop.system_prompt())
    for title, text in SCRIPTS.items():
        script = dedent(text).strip()
        result = shop.execute(script)
        print(f"\n=== {title} ===\n{indent(script, '$ ')}\n\n{result.text()}")
        for call in result.calls:
            print(f"  call: {call.name} {call.params} -> {call.status} in {call.duration * 1000:.2f} ms")
    print("\nDiscounts now in the database:", store.query("SELECT * FROM discounts"))


if __name__ == "__main__":
    main()
