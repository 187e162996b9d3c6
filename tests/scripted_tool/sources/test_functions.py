"""Typed functions as tools."""

import dataclasses
import enum
import functools
import json
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic.json_schema import SkipJsonSchema

from scripted_tool import ScriptedTool, ToolArgs
from scripted_tool.sources.functions import from_function
from tests.support.kit import both_entries, run


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


@dataclasses.dataclass
class Address:
    city: str
    floor: int = 0


class Line(BaseModel):
    model_config = ConfigDict(strict=True)
    price: Decimal
    due: date
    parts: list["Line"] = []

    @field_validator("due")
    @classmethod
    def not_on_sunday(cls, due):
        if due.weekday() == 6:
            raise ValueError("we are closed on Sundays")
        return due


def build(function, **overrides):
    return ScriptedTool.builder("test").tool(function, **overrides).build()


def test_the_function_receives_real_objects():
    received = []

    def ship(speed: Speed, at: datetime, to: Address, lines: "list[Line]", size: tuple[int, int], note: str | None):
        received.extend([speed, at, to, lines, size, note])

    result = build(ship).execute("""ship --speed fast --at 2025-01-31T09:00:00 --to.city Oslo --size 2 3 --note null \
        --lines '[{"price": "19.90", "due": "2025-02-01"}]'""")
    assert result.success, result.stderr
    line = Line(price=Decimal("19.90"), due=date(2025, 2, 1))
    assert received == [Speed.FAST, datetime(2025, 1, 31, 9), Address("Oslo"), [line], (2, 3), None]


@pytest.mark.parametrize(
    "sections",
    [
        "Args:\n    city: Where to look.\n\nReturns:\n    The nearest one.",
        "Parameters\n----------\ncity : str\n    Where to look.\n\nReturns\n-------\nAddress\n    The nearest one.",
        ":param city: Where to look.\n:returns: The nearest one.",
    ],
)
def test_schemas_come_from_annotations_and_the_docstring(sections):
    def find(city: str, mode: Literal["a", "b"] = "a", count: Annotated[int, Field(ge=1)] = 5) -> Address:
        return Address(city)

    find.__doc__ = f"Find a shop.\n\nOpen ones only.\n\n{sections}"
    definition = from_function(find, read_only=True).definition
    assert (definition.name, definition.read_only) == ("find", True)
    assert definition.description == "Find a shop.\n\nOpen ones only."
    assert definition.input_schema == {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "Where to look."},
            "mode": {"type": "string", "enum": ["a", "b"], "default": "a"},
            "count": {"type": "integer", "minimum": 1, "default": 5},
        },
        "required": ["city"],
    }
    assert list(definition.output_schema["properties"]) == ["city", "floor"]
    assert definition.output_schema["description"] == "The nearest one."


def passing_through(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


async def double(n: int) -> int:
    return n * 2


class Doubler:
    def method(self, n: int):
        return n * 2

    async def __call__(self, n: int):
        return n * 2


@both_entries
@pytest.mark.parametrize("function", [double, passing_through(double), Doubler(), Doubler().method])
def test_every_kind_of_callable(entry, function):
    assert run(entry, build(function, name="twice"), "twice --n 4").stdout == "8\n"


def test_names_that_pydantic_reserves_and_every_kind_of_parameter():
    def odd(json: int, /, model_config: str, *, _x: bool = False, n: int = Field(3, gt=0), **more: int):
        return [json, model_config, _x, n, more]

    assert build(odd).execute("odd --json 1 --model_config a --_x --other 5").stdout == '[1,"a",true,3,{"other":5}]\n'


def test_a_mutable_default_is_the_functions_own():
    store = []

    def keep(item: str, into: list[str] = store):
        into.append(item)

    build(keep).execute("keep --item a")
    assert store == ["a"]


def test_what_partial_binds_is_hidden_and_fixed():
    def fetch(path: str, key: str, **options: str):
        return key

    tool = build(functools.partial(fetch, key="private"))
    assert "private" not in tool.help()
    assert tool.execute("fetch --path a").stdout == "private\n"
    assert tool.execute("fetch --path a --key mine").exit_code == 2


def test_a_tool_args_parameter_gets_stdin_and_context():
    def count(word: str, call: ToolArgs):
        return [call.stdin.count(word), call.context]

    assert build(count).execute("count --word a <<< 'a b a'", context="ann").stdout == '[2,"ann"]\n'


def test_a_models_own_validator_refuses_with_its_reason():
    def order(line: Line):
        raise AssertionError

    result = build(order).execute("order --line.price 1 --line.due 2025-02-02")
    assert (result.exit_code, result.stderr) == (2, "order: --line.due: Value error, we are closed on Sundays\n")


def test_a_validation_error_inside_the_function_stays_private():
    def leak():
        Line(price="private")

    assert build(leak).execute("leak").stderr == "leak: failed with ValidationError\n"


def test_a_generator_gives_an_array():
    def count(to: int):
        yield from range(to)

    assert json.loads(build(count).execute("count --to 3").stdout) == [0, 1, 2]


def test_a_result_type_without_a_schema_is_logged(caplog):
    def make() -> Doubler: ...

    assert from_function(make).definition.output_schema is None
    assert "make has no output schema" in caplog.text


def takes_many(*items: int): ...
def takes_an_object(doubler: Doubler): ...
def takes_an_unknown(item: "Missing"): ...  # noqa: F821


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (takes_many, r"takes_many cannot be a tool: \*items has no flag"),
        (takes_an_object, "takes_an_object cannot be a tool: .*Doubler"),
        (takes_an_unknown, "'Missing' is not defined"),
        (lambda: 1, "pass name="),
    ],
)
def test_what_cannot_be_a_tool_is_refused_at_once(function, message):
    with pytest.raises(TypeError, match=message):
        from_function(function)


def test_what_field_and_annotated_say():
    def find(
        count: Annotated[int, "How many"],
        size: int = Field(2, alias="pageSize", description="Per page", le=9),
        seen: list[int] = Field(default_factory=lambda: [7]),  # noqa: B008
        kinds: frozenset[str] = frozenset("cab"),
        call: ToolArgs | None = None,
    ) -> "Unknown":  # noqa: F821
        return [count, size, seen, call.context]

    properties = from_function(find).definition.input_schema["properties"]
    assert properties["count"] == {"type": "integer", "description": "How many"}
    assert properties["pageSize"] == {"type": "integer", "maximum": 9, "description": "Per page", "default": 2}
    assert properties["kinds"]["default"] == ["a", "b", "c"]
    tool = build(find, name="look")
    assert tool.execute("look --count 1; look --count 1 --page-size 3").stdout == "[1,2,[7],null]\n[1,3,[7],null]\n"


def test_a_parameter_left_out_of_the_schema_is_no_flag():
    def look(admin: SkipJsonSchema[bool] = False):
        return admin

    assert (build(look).execute("look").stdout, build(look).execute("look --admin").exit_code) == ("false\n", 2)


def test_two_classes_with_one_name_stay_apart():
    namesake = dataclasses.make_dataclass("Address", [("host", str)])

    def link(home: Address, server: namesake):
        return [home, server]

    assert build(link).execute("link --home.city a --server.host b").stdout == '[{"city":"a","floor":0},{"host":"b"}]\n'


def test_a_warning_after_the_parameters_is_kept():
    def wipe(table: str):
        """Empty a table.

        Args:
            table: Which one.

        This cannot be undone.
        """

    assert from_function(wipe).definition.description == "Empty a table.\nThis cannot be undone."
