"""Each shortcut around `jsonschema`, against `jsonschema` itself, on generated input."""

import itertools
import random

from jsonschema import Draft202012Validator

from scripted_tool import ExactFloat, Limits, Upload
from scripted_tool.params.checking import _COMMON, check_schema
from scripted_tool.params.dialects import Judge
from scripted_tool.params.flags import Flags
from scripted_tool.params.request import Request
from scripted_tool.params.validation import Validation
from shell import Budget, Unknown

TYPES = ["integer", "number", "string", "boolean", "null", "array", "object", ["integer", "null"]]
BOUNDS = [0, 1, -1, 0.1, 100, 2**53 + 1, 1e23, 10**23]
CLOSE = ["0.10", "0.09999999999999999999", "100.000000000000000001", "1e23", "-1e-400", "9007199254740993.0"]
VALUES = [*BOUNDS, *map(ExactFloat, CLOSE), 5, 1.0, 0.5, 10**23 - 1, True, None, "", "1", Upload(b"1"), [], {}]


def test_checking_parameters_apart_and_by_their_type():
    rng, budget = random.Random(1), Budget(Limits(timeout=3600))

    def rule():
        keywords = rng.sample(["minimum", "maximum", "default", "exclusiveMinimum"], rng.randrange(3))
        return {"type": rng.choice([*TYPES, *TYPES[:2] * 4])} | {keyword: rng.choice(BOUNDS) for keyword in keywords}

    verdicts = []
    for _ in range(300):
        schema = {"type": "object", "properties": {"a": rule()}, "additionalProperties": rule()}
        schema |= rng.choice([{}, {}, {"maxProperties": 1}])
        validation, reference = Validation(schema), Judge(schema, schema)
        for value in VALUES:
            params = rng.choice([{"a": value}, {"b": value}, {"a": value, "b": 5}])
            problems = validation.value_problems(params, budget) or validation.joint_problems(params, budget)
            verdicts.append(reference.first_error(params, budget) is None)
            assert verdicts[-1] == (not problems), (schema, params)
    assert 500 < sum(verdicts) < len(verdicts) - 500


def is_valid(schema):
    try:
        check_schema(schema)
    except ValueError:
        return False
    return True


def test_checking_common_keywords_at_a_glance():
    reference = Draft202012Validator(Draft202012Validator.META_SCHEMA)
    values = [*TYPES, "text", 0, 1, -1, 1.0, 0.5, True, False, None, [], [{}], [1], ["name"], ["a", "a"], {}, {"a": 1}]
    for keyword, value in itertools.product(_COMMON, values):
        assert is_valid({keyword: value}) == reference.is_valid({keyword: value}), (keyword, value)


def test_checking_a_schema_keyword_by_keyword():
    rng = random.Random(2)
    keywords = ["type", "required", "enum", "minimum", "minLength", "description", "uniqueItems", "default"]
    values = ["string", "text", 1, -1, 0.5, True, None, [], ["a"], ["a", "a"], ["a", 1], {}]

    def generated(depth):
        if not depth or rng.random() < 0.4:
            return {rng.choice(keywords): rng.choice(values)} if rng.random() < 0.9 else rng.choice(values)
        inner = generated(depth - 1)
        holder = rng.choice(["items", "not", "anyOf", "prefixItems", "properties", "$defs", "additionalProperties"])
        return {holder: rng.choice([inner, [inner], {"properties" if holder == "items" else "a": inner}])}

    reference, verdicts = Draft202012Validator(Draft202012Validator.META_SCHEMA), []
    for _ in range(600):
        schema = {"properties": {"p": generated(2)}}
        verdicts.append(reference.is_valid(schema))
        assert is_valid(schema) == verdicts[-1], schema
    assert 100 < sum(verdicts) < 500


def test_reading_plain_flags_gives_what_reading_any_gives():
    rng, budget = random.Random(3), Budget(Limits(timeout=3600))
    kinds = [{"type": kind} for kind in [*TYPES, *TYPES[:3] * 5, ["string", "null"], ["string", "integer"]]]
    kinds += [{"type": "integer", "maximum": 9}, {"enum": ["a", "7"]}, {"type": "string", "format": "binary"}, {}]
    words = ["7", "7", "12", "007", "1.50", "1e2", "a", "a b", "", "null", "-", "-1", "@f", "--a", "{}", "٣", Unknown()]
    taken = 0
    for _ in range(300):
        names = ["a", "b_c", "help"]
        schema = {"type": "object", "properties": {name: rng.choice(kinds) for name in names}}
        flags = Flags(schema | rng.choice([{}, {"required": ["a"]}, {"maxProperties": 1}]))
        for _ in range(20):
            chosen = rng.choices(["--a", "--a", "--b_c", "--b-c", "--help", "--d"], k=rng.randrange(3))
            arguments = [
                each for name in chosen for each in [name, *rng.choices(words, k=rng.choice([1] * 9 + [0, 2]))]
            ]
            plain, whole = Request(flags, budget, None), Request(flags, budget, None)
            if plain.read_plain(arguments):
                taken += bool(arguments)
                whole.read(arguments)
            for field in Request.__slots__:
                assert repr(getattr(plain, field)) == repr(getattr(whole, field)), (schema, arguments)
    assert taken > 200
