"""A number reaches the tool as it was written."""

import copy
import json
import pickle
import random
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Any

import pydantic.dataclasses
import pytest
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, RootModel, model_validator

from scripted_tool import ExactFloat, ScriptedTool
from tests.support.kit import INTEGER, NUMBER, array, record, single, statuses

LONG = "0.1234567890123456789"


def received(function, arguments):
    """What a typed function returns, before it becomes JSON."""
    got = []
    builder = ScriptedTool.builder("test").tool(function, name="t").around(lambda args, proceed: got.append(proceed()))
    result = builder.build().execute(f"t {arguments}")
    assert result.success, result.stderr
    return got[0]


def random_numbers(seed, count):
    rng = random.Random(seed)

    def digits():
        return "".join(rng.choices("0123456789", k=rng.choice([1, 2, 15, 16, 17, 25])))

    for _ in range(count):
        fraction = rng.choice(["", ".0", f".{digits()}", f".{digits()}"])
        exponent = rng.choice(["", "", f"{rng.choice(['e', 'E', 'e+', 'e-'])}{rng.randrange(40)}"])
        yield f"{rng.choice(['', '-'])}{int(digits()) + 1}{fraction}{exponent}"


def test_any_number_is_echoed_and_recorded_as_written():
    tool = single(schema=record(n=NUMBER, deep=array(record(n=NUMBER)), free={}))
    for text in random_numbers(1, 150):
        document = f'{{"deep":[{{"n":{text}}}],"free":{{"k":[{text}]}},"n":{text}}}'
        for flags in (f"'{document}'", f"""--deep '{{"n":{text}}}' --free '{{"k":[{text}]}}' --n {text}"""):
            result = tool.execute(f"t {flags}; t {flags} --dry-run")
            assert result.stdout == f"{document}\n" * 2
            plain = json.loads(json.dumps(result.to_dict()))["calls"][0]["params"]
            assert Decimal(str(plain["deep"][0]["n"])) == Decimal(text)


def test_any_number_is_an_exact_integer_or_is_refused():
    tool = single(schema=record(id=INTEGER, rows=array(record(id={"type": ["integer", "string"]}))))
    for text in [*random_numbers(2, 150), "1e+23", "1.0000000000000000001", "1e-400"]:
        is_whole = Decimal(text) == int(Decimal(text))
        for flags in (f"--id {text}", f"""'{{"id":{text}}}'""", f"""--rows '[{{"id":{text}}}]'"""):
            result = tool.execute(f"t {flags}")
            assert result.success == is_whole, flags
            assert not is_whole or f'"id":{int(Decimal(text))}}}' in result.stdout


def test_a_callback_can_treat_it_as_a_float():
    def callback(args):
        n = args.params["n"]
        assert (args.param_str("n"), args.param_float("n")) == ("19.90", 19.9)
        return [n * 2, round(n), f"{n:.3f}", json.dumps(args.params), n == 19.9, str(n)]

    output = single(callback, record(n=NUMBER)).execute("t --n 19.90").stdout
    assert json.loads(output) == [39.8, 20, "19.900", '{"n": 19.9}', True, "19.90"]


def test_copies_keep_the_digits():
    number = ExactFloat(LONG)
    for twin in (copy.copy(number), copy.deepcopy(number), pickle.loads(pickle.dumps(number))):
        assert Decimal(str(twin)) == Decimal(LONG)


@pytest.mark.parametrize(("typed", "sent"), [("+.50", "0.50"), ("007.10", "7.10"), ("5.", "5.0"), ("-.5e1", "-0.5e1")])
def test_a_flag_becomes_valid_json(typed, sent):
    assert single(schema=record(n=NUMBER)).execute(f"t --n {typed}").stdout == f'{{"n":{sent}}}\n'


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        ({"maximum": 100}, "100.000", "100.000000000000000001"),
        ({"minimum": 0.1}, "0.10", "0.09999999999999999999"),
        ({"exclusiveMinimum": 0}, "1e-400", "0.00"),
        ({"exclusiveMaximum": 0.3}, "0.29999999999999999999", "0.30"),
        ({"multipleOf": 0.01}, "99999999999999.99", "19.990000000000000001"),
        ({"enum": [0.1, 2]}, "0.10", "2.000000000000000001"),
        ({"const": 9007199254740993}, "9007199254740993.0", "9007199254740992.0"),
    ],
)
def test_rules_hold_for_the_exact_value(rule, good, bad):
    result = single(schema=record(n=NUMBER | rule)).execute(f"for n in {good} {bad}; do t --n $n; done")
    assert statuses(result) == ["ok", "rejected"]
    assert Decimal(result.calls[1].output.split()[1]) == Decimal(bad)


def test_items_that_differ_in_a_late_digit_are_unique():
    tool = single(schema=record(n=array(NUMBER, uniqueItems=True)))
    assert tool.execute("t --n 0.1 0.10000000000000000001").success
    assert not tool.execute("t --n 0.1 0.10").success


@pytest.mark.parametrize("text", ["1e999", "1e-999999999", "0." + "1" * 1000])
def test_a_number_out_of_range_is_refused(text):
    assert "out of range" in single(schema=record(n={"multipleOf": 3})).execute(f"""t '{{"n":{text}}}'""").stderr


class Line(BaseModel):
    model_config = ConfigDict(strict=True)
    price: Decimal = Field(alias="cost")
    day: date | None = None
    weight: float = 0
    parts: list["Line"] = []


class OwnInit(BaseModel):
    price: Decimal

    def __init__(self, **fields):
        super().__init__(**fields)


@dataclass
class Fee:
    amount: Decimal | None
    extra: dict[str, Any]


def test_typed_functions_get_exact_values_at_any_depth():
    def order(line: Line, fee: Fee, own: OwnInit, ids: dict[str, int], ratio: float, **more):
        return line, fee, own, ids, ratio, more

    line, fee, own, ids, ratio, more = received(
        order,
        f"""'{{"line":{{"cost":"1.5","day":"2025-01-31","parts":[{{"cost":{LONG},"weight":{LONG}}}]}},"ids":{{"a":1e23}},
        "fee":{{"amount":19.90,"extra":{{"k":[{LONG}]}}}},"own":{{"price":{LONG}}},"ratio":{LONG},"z":{LONG}}}'""",
    )
    assert (line.price, line.day, line.parts[0].price) == (Decimal("1.5"), date(2025, 1, 31), Decimal(LONG))
    assert [str(each) for each in (fee.amount, fee.extra["k"][0], own.price, more["z"])] == ["19.90", LONG, LONG, LONG]
    assert ids == {"a": 10**23}
    assert repr(ratio) == repr(line.parts[0].weight) == repr(float(LONG))


@pydantic.dataclasses.dataclass(slots=True)
class Tip:
    amount: Decimal

    def __post_init__(self):
        self.amount = -self.amount


class Price(BaseModel, frozen=True):
    net: Decimal
    _checks: list = PrivateAttr(default_factory=list)

    @model_validator(mode="after")
    def note(self):
        self._checks.append(self.net)
        return self


def test_exact_values_arrive_in_real_instances_of_every_kind_of_model():
    made = Annotated[Price, BeforeValidator(lambda fields: Price(**fields))]

    def order(tip: Tip, price: Fee | Price, total: RootModel[Decimal], other: made):
        return tip, price, total, other

    arguments = """'{"tip":{"amount":1.50},"price":{"net":2.50},"total":3.50,"other":{"net":4}}'"""
    tip, price, total, other = received(order, arguments)
    assert [type(each) for each in (tip, price, total, other)] == [Tip, Price, RootModel[Decimal], Price]
    assert list(map(str, (tip.amount, *price._checks, total.root, other.net))) == ["-1.50", "2.50", "3.50", "4"]


def test_a_decimal_is_never_another_number_of_the_call():
    def pay(a: Decimal, b: Annotated[Decimal, Field(le=1)]):
        raise AssertionError

    tool = ScriptedTool.builder("test").tool(pay).build()
    assert "too close to be told apart" in tool.execute("""pay '{"a":0.1,"b":0.10000000000000000001}'""").stderr
    assert tool.execute("""pay '{"a":0.1,"b":1.00000000000000000001}'""").exit_code == 2


def test_approval_and_messages_show_the_digits():
    asked = []
    builder = single(schema=record(n=NUMBER)).to_builder()
    result = builder.approve(lambda request: asked.append(repr(request.params))).build().execute(f"t --n {LONG}")
    assert asked == [f"{{'n': {LONG}}}"]
    assert LONG in result.text()


def test_an_echo_with_raw_bytes_keeps_the_digits():
    result = single(schema=record(n=NUMBER, s={})).execute(f"t --n {LONG} --s $'\\xff'")
    assert result.stdout.startswith(f'{{"n":{LONG},')
