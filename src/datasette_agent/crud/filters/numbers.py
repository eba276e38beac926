"""Arithmetic with R's rules: true division, floored %%, rounding half to even, Inf and NaN for errors."""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import replace

from ..errors import CrudError
from ..kinds import MOMENTS, Kind
from .casts import to_number, unify
from .comparison import compare
from .conditions import at_least_one, coalesce
from .dates import Period, shift
from .functions import function
from .sql import Spelling, computed
from .value import FALSE, Value, apply, constant, flag, whole

_INF = "CAST('Infinity' AS float8)"
_X, _Y = "CAST($0 AS float8)", "CAST($1 AS float8)"


def _divide(x: float, y: float) -> float:
    return x / y if y else x * math.copysign(math.inf, y)


def _power(x: float, y: float) -> float:
    try:
        return x * float(x) if y == 2 else math.pow(x, y)
    except OverflowError:
        return -math.inf if x < 0 and y % 2 else math.inf
    except ValueError:
        return math.inf if x == 0 else math.nan


def _round(x: float, digits: int) -> float:
    """R picks the nearer of the two candidates as doubles, so round(0.15, 1) is 0.1 and round(0.35, 1) is 0.3."""
    scale = 10.0**digits
    if abs(x) * scale >= 1e15:
        return x
    below = math.floor(abs(x) * scale)
    down, up = below / scale, math.ceil(abs(x) * scale) / scale
    under, over = abs(x) - down, up - abs(x)
    return math.copysign(down if under < over or (under == over and below % 2 == 0) else up, x)


def _exact(name: str, symbol: str, python: Callable[[float, float], float]) -> Spelling:
    # Multiplying by a numeric 1 keeps PostgreSQL's integers from overflowing, and leaves doubles as they are.
    spelling = computed(name, python, f"nullif($0 * CAST(1 AS numeric) {symbol} $1, 'NaN')", f"($0 {symbol} $1)")
    return replace(spelling, portable=spelling.sqlite)


def _to_whole(name: str, python: Callable[[float], int], postgresql: str) -> Spelling:
    return computed(name, lambda x: python(x) if math.isfinite(x) else x, postgresql)


def _logarithm(name: str, python: Callable[[float], float], postgresql: str | None) -> Spelling:
    guarded = postgresql and f"CASE WHEN $0 > 0 THEN {postgresql} WHEN $0 = 0 THEN -{_INF} END"
    return computed(name, lambda x: python(x) if x > 0 else math.nan if x else -math.inf, guarded)


_ADD, _SUBTRACT = _exact("add", "+", operator.add), _exact("subtract", "-", operator.sub)
_MULTIPLY = _exact("multiply", "*", operator.mul)
_DIVIDE = computed(
    "divide",
    _divide,
    f"nullif(CASE WHEN $1 = 0 THEN {_X} * {_INF} * CASE CAST($1 AS text) WHEN '-0' THEN -1 ELSE 1 END "
    f"ELSE {_X} / nullif({_Y}, 0) END, 'NaN')",
)
_DIVIDE_BY_CONSTANT = computed("divide_by", _divide, f"({_X} / $1)", "(CAST($0 AS REAL) / $1)")
_POWER = computed(
    "power",
    _power,
    f"CASE WHEN $0 = 0 AND $1 < 0 THEN {_INF} WHEN $0 >= 0 OR $1 = floor($1) THEN power({_X}, {_Y}) END",
)
_DIVISOR = "nullif(CAST($1 AS numeric), 0)"
_WHOLE_REST = f"mod(mod(CAST($0 AS numeric), {_DIVISOR}) + {_DIVISOR}, {_DIVISOR})"
_WHOLE_QUOTIENT = f"div(CAST($0 AS numeric) - {_WHOLE_REST}, {_DIVISOR})"
_ROUGH_REST = f"({_X} - floor({_X} / $1) * $1)"
_REST = computed("modulo", lambda x, y: x % y if y else math.nan, None)
_QUOTIENT = computed("floor_divide", lambda x, y: x // y if y and math.isfinite(x) else _divide(x, y), None)
_SCALED = f"(abs({_X}) * $2)"
_UNDER, _OVER = f"(abs({_X}) - floor({_SCALED}) / $2)", f"(ceil({_SCALED}) / $2 - abs({_X}))"
_ROUND_TO = computed(
    "round_to",
    lambda x, digits, _scale: _round(x, digits),
    f"CASE WHEN {_SCALED} >= 1e15 THEN {_X} ELSE sign({_X}) * CASE WHEN {_UNDER} < {_OVER} OR ({_UNDER} = {_OVER} "
    f"AND mod(CAST(floor({_SCALED}) AS bigint), 2) = 0) THEN floor({_SCALED}) ELSE ceil({_SCALED}) END / $2 END",
)
_ROUND = _to_whole("round", round, f"round({_X})")
_ABS = computed("abs", abs, "abs($0)", "abs($0)")
_LOG = _logarithm("log", math.log, f"ln({_X})")
_LOGS = {10: _logarithm("log10", math.log10, f"log({_X})"), 2: _logarithm("log2", math.log2, None)}
_TOTAL = {
    "floor": _to_whole("floor", math.floor, "floor($0 * CAST(1 AS numeric))"),
    "ceiling": _to_whole("ceiling", math.ceil, "ceil($0 * CAST(1 AS numeric))"),
    "trunc": _to_whole("trunc", math.trunc, "trunc($0 * CAST(1 AS numeric))"),
    "sign": computed("sign", lambda x: (x > 0) - (x < 0), "sign($0)"),
    "exp": computed("exp", lambda x: math.exp(x) if x < 709.7827 else math.inf, f"exp({_X})"),
}
_PARTIAL = {
    "sqrt": computed("sqrt", lambda x: math.sqrt(x) if x >= 0 else None, f"CASE WHEN $0 >= 0 THEN sqrt({_X}) END"),
    "log10": _LOGS[10],
    "log2": _LOGS[2],
}


def _unary(spelling: Spelling, makes_nan: bool, x: Value) -> Value:
    return apply(spelling, Kind.DOUBLE, to_number(x), makes_nan=makes_nan)


for _name, _spelling in (_TOTAL | _PARTIAL).items():
    function(f"{_name}(x)")(functools.partial(_unary, _spelling, _name in _PARTIAL))


def _arithmetic(spelling: Spelling, x: Value, y: Value) -> Value:
    x, y = unify([to_number(x), to_number(y)])
    return apply(spelling, x.kind, x, y)


def _plus_or_minus(sign: int, x: Value | Period, y: Value | Period | None) -> Value:
    spelling = _ADD if sign > 0 else _SUBTRACT
    if isinstance(x, Value) and isinstance(y, Period):
        return shift(x, y, sign)
    if not isinstance(x, Value) or not isinstance(y, Value | None):
        raise CrudError("Only single values can be added here. A period goes after its date: today() - days(7).")
    if y is None:
        return replace(
            _arithmetic(_MULTIPLY, x, constant(sign)), digits=x.digits and x.digits.copy_sign(x.digits * sign)
        )
    if x.kind is Kind.DATE and y.kind is Kind.DATE and sign < 0:
        return apply(spelling, Kind.DOUBLE, x, y)
    if y.kind in MOMENTS:
        raise CrudError("For the time between two moments, use difftime(x, y, units = 'days').")
    return apply(spelling, x.kind, x, to_number(y)) if x.kind in MOMENTS else _arithmetic(spelling, x, y)


function("+(x, y = NULL)", special="y")(functools.partial(_plus_or_minus, 1))
function("-(x, y = NULL)", special="y")(functools.partial(_plus_or_minus, -1))
function("*(x, y)")(functools.partial(_arithmetic, _MULTIPLY))


def _is_plain_divisor(y: Value) -> bool:
    return y.is_constant and bool(y.constant) and math.isfinite(y.constant)


@function("/(x, y)")
def _division(x: Value, y: Value) -> Value:
    x, y = to_number(x), to_number(y)
    plain = _is_plain_divisor(y)
    return apply(_DIVIDE_BY_CONSTANT if plain else _DIVIDE, Kind.DOUBLE, x, y, makes_nan=not plain)


@function("^(x, y)")
def _exponentiation(x: Value, y: Value) -> Value:
    x, y = to_number(x), to_number(y)
    result = apply(_POWER, Kind.DOUBLE, x, y, makes_nan=not isinstance(y.constant, int))
    if result.is_constant and not result.is_na:
        return result
    # Even NA to the power of 0 is 1, and so is 1 to the power of NA.
    return apply("CASE WHEN $0 = 1 OR $1 = 0 THEN 1 ELSE $2 END", Kind.DOUBLE, x, y, result)


def _floored(quotient: bool, x: Value, y: Value) -> Value:
    x, y = to_number(x), to_number(y)
    integers, plain = x.kind is Kind.INTEGER and y.kind is Kind.INTEGER, _is_plain_divisor(y)
    postgresql = None
    if integers or (x.kind is Kind.INTEGER and plain and isinstance(y.constant, int)):
        postgresql = _WHOLE_QUOTIENT if quotient else _WHOLE_REST
    elif plain and y.constant * 1024 % 1 == 0:  # PostgreSQL has no fmod, and only such multiples are exact
        correction = f"floor({_ROUGH_REST} / $1)"
        postgresql = f"floor({_X} / $1) + {correction}" if quotient else f"{_ROUGH_REST} - {correction} * $1"
        postgresql = f"nullif({postgresql}, 'NaN')"
    spelling = replace(_QUOTIENT if quotient else _REST, postgresql=postgresql, what="%% or %/% with this divisor")
    if integers and not plain:
        y = apply("nullif($0, 0)", Kind.INTEGER, y)
    return apply(spelling, Kind.INTEGER if integers else Kind.DOUBLE, x, y, makes_nan=not integers and not plain)


function("%%(x, y)")(functools.partial(_floored, False))
function("%/%(x, y)")(functools.partial(_floored, True))


@function("abs(x)")
def _absolute(x: Value) -> Value:
    x = to_number(x)
    return apply(replace(_ABS, portable="abs($0)"), x.kind, x)


@function("round(x, digits = 0)")
def _rounded(x: Value, digits: Value) -> Value:
    x, places = to_number(x), whole(digits, "digits")
    if abs(places) > 15:
        raise CrudError("digits must be between -15 and 15.")
    if x.kind is Kind.INTEGER and places >= 0:
        return x
    if places == 0:
        return apply(_ROUND, x.kind, x)
    return apply(_ROUND_TO, x.kind, x, constant(places), constant(10.0**places))


@function("log(x, base = NULL)")
def _log(x: Value, base: Value | None) -> Value:
    if base is None or base.constant in _LOGS:
        return _unary(_LOG if base is None else _LOGS[base.constant], True, x)
    return _division(_log(x, None), _log(base, None))


@function("near(x, y, tol = 1.4901161193847656e-08)")
def _near(x: Value, y: Value, tolerance: Value) -> Value:
    return compare("<", _absolute(_arithmetic(_SUBTRACT, x, y)), to_number(tolerance))


def _finiteness(symbol: str, x: Value) -> Value:
    return coalesce([compare(symbol, _absolute(x), constant(math.inf)), FALSE])


function("is.finite(x)")(functools.partial(_finiteness, "<"))
function("is.infinite(x)")(functools.partial(_finiteness, "=="))


def _extreme(sqlite: str, postgresql: str, values: list[Value], na_rm: Value) -> Value:
    values = unify(at_least_one(values), strict=True)
    if values[0].kind is Kind.LOGICAL:
        values = [to_number(value) for value in values]
    if len(values) == 1:
        return values[0]
    if flag(na_rm, "na.rm"):
        filled = ", ".join(f"coalesce(${index}, $*)" for index in range(len(values)))
        spelling = Spelling(sqlite=f"{sqlite}({filled})", postgresql=f"{postgresql}($*)")
    else:
        spelling = Spelling(sqlite=f"{sqlite}($*)", postgresql=f"CASE num_nulls($*) WHEN 0 THEN {postgresql}($*) END")
    return apply(spelling, values[0].kind, *values)


function("pmin(..., na.rm = FALSE)")(functools.partial(_extreme, "min", "least"))
function("pmax(..., na.rm = FALSE)")(functools.partial(_extreme, "max", "greatest"))
