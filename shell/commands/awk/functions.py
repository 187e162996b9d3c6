"""The built-in functions on numbers, arrays, time and the outside world."""

import math
import operator
import re
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from shell.commands.awk import nodes
from shell.commands.awk.compiler import Code, Compiler, Kind
from shell.commands.awk.library import MANY, builtin, special_form
from shell.commands.awk.ordering import sorted_keys
from shell.commands.awk.runtime import Runtime
from shell.commands.awk.trees import helper
from shell.commands.awk.values import INVALID, UNSET, Array, Scalar, fatal, literal_number, to_integer, type_name
from shell.costs import ENTRY_COST
from shell.randomness import seeded_generator

DATE_FORMAT = "%a %b %e %H:%M:%S %Z %Y"
_DATE_PARTS = re.compile(r"\s*([-+]?[0-9]{1,9})(?![0-9])" * 6, re.ASCII)
_MANTISSA_BITS = 53


def _mathematical(function: Callable[[float], float], rt: Runtime, number: float) -> float:
    """Where C gives an infinity or a NaN, Python raises."""
    try:
        return function(number)
    except OverflowError:
        return math.inf
    except ValueError:
        return INVALID if number else -math.inf


for _function in (math.sin, math.cos, math.exp, math.log, math.sqrt):
    builtin(_function.__name__, "number", Kind.NUMBER)(partial(_mathematical, _function))
builtin("atan2", "number number", Kind.NUMBER)(lambda rt, y, x: math.atan2(y, x))
builtin("strtonum", "value", Kind.NUMBER)(lambda rt, value: value if type(value) is float else literal_number(value))


@special_form("int", 1, 1)
def _int(compiler: Compiler, arguments: list[nodes.Expression]) -> Code:
    number = compiler.number(arguments[0])
    return Code(Kind.NUMBER, compiler.expression("X.__trunc__() + 0.0 if X - X == 0.0 else X", X=number))


@builtin("rand", "", Kind.NUMBER)
def _rand(rt: Runtime) -> float:
    if rt.random is None:
        rt.random = seeded_generator(int(rt.seed))
    return rt.random.random()


@builtin("srand", "number?", Kind.NUMBER)
def _srand(rt: Runtime, seed: float | None = None) -> float:
    previous, rt.seed, rt.random = rt.seed, float(to_integer(rt.context.clock.now() if seed is None else seed)), None
    return previous


def _bits(number: float) -> int:
    if not number >= 0:
        raise fatal(f"bit functions do not take negative values, such as {number:g}")
    return int(min(number, 2**64 - 1))


def _from_bits(bits: int) -> float:
    """gawk drops the high bits that would not let a float hold the low ones."""
    bits &= 2**64 - 1
    return float(bits & ((bits & -bits) << _MANTISSA_BITS) - 1)


def _bitwise(combine: Callable[[int, int], int], rt: Runtime, *operands: float) -> float:
    return _from_bits(reduce(combine, map(_bits, operands)))


builtin("and", "number number*", Kind.NUMBER)(partial(_bitwise, operator.and_))
builtin("or", "number number*", Kind.NUMBER)(partial(_bitwise, operator.or_))
builtin("xor", "number number*", Kind.NUMBER)(partial(_bitwise, operator.xor))
builtin("lshift", "number number", Kind.NUMBER)(partial(_bitwise, lambda bits, places: bits << places % 64))
builtin("rshift", "number number", Kind.NUMBER)(partial(_bitwise, lambda bits, places: bits >> places % 64))
builtin("compl", "number", Kind.NUMBER)(lambda rt, number: _from_bits(~_bits(number)))

builtin("isarray", "anything", Kind.TRUTH)(lambda rt, value: type(value) is dict)
helper(type_name)


@special_form("typeof", 1, 1)
def _typeof(compiler: Compiler, arguments: list[nodes.Expression]) -> Code:
    node = arguments[0]
    found = compiler.expression("type_name(X)", X=compiler.scalar_or_array(node))
    if not isinstance(node, nodes.Field) or nodes.has_effects(node):
        return Code(Kind.TEXT, found)
    absent = compiler.truth(nodes.Comparison(">", nodes.Unary("+", node.position), nodes.Variable("NF")))
    return Code(Kind.TEXT, compiler.expression('"unassigned" if ABSENT else FOUND', ABSENT=absent, FOUND=found))


def _renumber(rt: Runtime, array: Array, values: list[Any]) -> float:
    array.clear()
    for position, value in enumerate(values, 1):
        rt.store(array, str(position), value)
    return float(len(values))


def _copied(rt: Runtime, value: Any) -> Any:
    """Each subarray belongs to one array."""
    if type(value) is not dict:
        return value
    copy: Array = {}
    unfilled = [(value, copy)]
    with rt.budget.holding() as hold:
        for original, target in unfilled:
            hold(2 * ENTRY_COST * (len(original) + 1))
            for key, item in original.items():
                target[key] = {} if type(item) is dict else item
                if type(item) is dict:
                    unfilled.append((item, target[key]))
    return copy


@builtin("asort", "array array? text?", Kind.NUMBER)
def _asort(rt: Runtime, source: Array, target: Array | None = None, order: str = "") -> float:
    values = dict(source)
    ordered = [_copied(rt, values[key]) for key in sorted_keys(rt, values, order or "@val_type_asc")]
    return _renumber(rt, source if target is None else target, ordered)


@builtin("asorti", "array array? text?", Kind.NUMBER)
def _asorti(rt: Runtime, source: Array, target: Array | None = None, order: str = "") -> float:
    return _renumber(rt, source if target is None else target, sorted_keys(rt, source, order or "@ind_str_asc"))


builtin("systime", "", Kind.NUMBER)(lambda rt: float(int(rt.context.clock.now())))


def _zone_name(rt: Runtime, utc: object) -> str | None:
    variables = rt.specials["ENVIRON"]
    return "GMT0" if utc else rt.context.getenv("TZ") if variables is UNSET else rt.text(variables.get("TZ", ""))


@builtin("strftime", "text? number? truth?", Kind.TEXT)
def _strftime(rt: Runtime, format: str | None = None, seconds: float | None = None, utc: object = False) -> str:
    from shell.text import times, zones

    if format is None:
        settings = rt.specials["PROCINFO"]
        format = DATE_FORMAT if settings is UNSET else rt.text(settings.get("strftime", DATE_FORMAT))
    moment = to_integer(rt.context.clock.now() if seconds is None else seconds)
    if abs(moment) > 6e16:
        return ""
    return times.strftime(rt.budget, format, moment, zones.zone(_zone_name(rt, utc)), libc=True)


@builtin("mktime", "text truth?", Kind.NUMBER)
def _mktime(rt: Runtime, text: str, utc: object = False) -> float:
    from shell.text import times, zones

    parts = _DATE_PARTS.match(text)
    if parts is None:
        return -1.0
    year, month, day, hour, minute, second = map(int, parts.groups())
    clock = times.days_since_epoch(year, month, day) * 86400 + hour * 3600 + minute * 60 + second
    zone = zones.zone(_zone_name(rt, utc))
    # Around a change of offset, the one from before it wins if it fits, or if neither does.
    before, after = (times.local_time(clock + shift, zone).offset for shift in (-86400, 86400))
    fitting = (offset for offset in (before, after) if times.local_time(clock - offset, zone).offset == offset)
    return float(clock - next(fitting, before))


@builtin("system", "text", Kind.NUMBER)
def _system(rt: Runtime, command: str) -> float:
    return float(rt.channels.system(command, rt.environment()))


@builtin("close", "text", Kind.NUMBER)
def _close(rt: Runtime, name: str) -> float:
    status = rt.channels.close(name)
    if status is None:
        rt.set_errno("close of redirection that was never opened")
    return -1.0 if status is None else float(status)


@builtin("fflush", "text?", Kind.NUMBER)
def _fflush(rt: Runtime, name: str = "") -> Scalar:
    if not name:
        rt.channels.flush_all()
    elif not rt.channels.flush(name):
        rt.context.error(f"warning: fflush: `{name}' is not an open file or pipe")
        return -1.0
    return 0.0


def _unsupported(name: str, compiler: Compiler, arguments: list[nodes.Expression]) -> Code:
    return Code(Kind.SCALAR, compiler.failing(f"{name}() is not supported"))


for _name in ("bindtextdomain", "dcgettext", "dcngettext", "mkbool"):
    special_form(_name, 0, MANY)(partial(_unsupported, _name))
