"""How long it takes to register tools."""

from scripted_tool import ScriptedTool
from scripted_tool.sources import openapi
from tests.benchmarks.timing import milliseconds, print_table, rounds, timed

TOOLS, TYPES = 500, 50


def register_functions():
    builder = ScriptedTool.builder("bench")
    for number in range(TOOLS):

        def find(query: str, limit: int = 10) -> list[str]:
            """Search the records."""

        find.__name__ = f"find_{number}"
        builder.tool(find)
    return builder.build()


def api():
    """Each operation's body is a type that refers to the next, in a ring."""

    def reference(number):
        return {"$ref": f"#/components/schemas/T{number % TYPES}"}

    def operation(number):
        body = {"content": {"application/json": {"schema": reference(number)}}}
        key = {"name": "key", "in": "path", "required": True, "schema": {"type": "string"}}
        return {"operationId": f"put_{number}", "parameters": [key], "requestBody": body, "responses": {"200": body}}

    fields = {f"field_{number}": {"type": "string", "description": "A field."} for number in range(8)}
    schemas = {f"T{n}": {"type": "object", "properties": fields | {"next": reference(n + 1)}} for n in range(TYPES)}
    return {
        "openapi": "3.0.3",
        "servers": [{"url": "https://shop.example.com"}],
        "paths": {f"/things{number}/{{key}}": {"put": operation(number)} for number in range(TOOLS)},
        "components": {"schemas": schemas},
    }


def register_api(document):
    with openapi.load(document) as source:
        return ScriptedTool.builder("bench").tools(source).build()


def main():
    ways = {"a function": (register_functions,), "an OpenAPI operation": (register_api, api())}
    best = {name: min(timed(*call)[0] for _ in rounds(1, least=2)) for name, call in ways.items()}
    print_table(["registering", "ms each"], ([name, milliseconds(taken / TOOLS)] for name, taken in best.items()))
