"""R's conversions between kinds, both the implicit ones and the as.* functions."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import Any

from ..errors import CrudError
from ..kinds import MOMENTS, NUMBERS, Kind
from ..values import INT64
from .functions import function
from .sql import Spelling, computed
from .value import NA, Value, apply, choice

DAY = 86_400
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# These three are read by both Python and PostgreSQL.
_NUMBER = r"^[ \t-\r]*[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|0x[0-9a-f]+|inf|infinity)[ \t-\r]*$"
_DATE = r"^[0-9]{4}[-/][0-9][0-9]?[-/][0-9][0-9]?(?![0-9])"
_TIME = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?Z?)?$"
_IS_NUMBER = re.compile(_NUMBER.replace("[0-9]+\\.?", "[0-9]++\\.?"), re.I | re.A).match


def moment_at(seconds: float) -> datetime:
    return EPOCH + timedelta(seconds=seconds)


def day_at(days: float) -> date:
    return moment_at(days * DAY).date()


def days_of(day: date) -> int:
    return (day - EPOCH.date()).days


def seconds_of(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _number_text(number: Any) -> str:
    """Fifteen significant digits, in scientific notation where that is shorter."""
    if isinstance(number, str):
        return number
    if math.isinf(number):
        return "Inf" if number > 0 else "-Inf"
    mantissa, exponent = f"{number or 0:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    fixed = f"{number or 0:.{max(0, len(mantissa.partition('.')[2]) - int(exponent))}f}"
    return min(fixed, f"{mantissa}e{exponent}", key=len)


def _parse_number(text: Any) -> float | None:
    if not isinstance(text, str):
        return text  # type: ignore[no-any-return]
    if not _IS_NUMBER(text):
        return None
    if len(text) < 21 and text.removeprefix("-").isdigit() and int(text) in INT64:
        return int(text)
    return float.fromhex(text) if "x" in text.lower() else float(text)


def _parse_date(text: Any) -> int | None:
    if found := re.match(_DATE, str(text)):
        return days_of(date(*map(int, re.split("[-/]", found[0]))))
    if text == "":
        return None
    raise ValueError(f"{text!r} is not a date as YYYY-MM-DD")


def _parse_time(text: Any) -> float | None:
    if text != "" and not re.match(_TIME, str(text)):
        raise ValueError(f"{text!r} is not a time as YYYY-MM-DD HH:MM:SS")
    return seconds_of(text) if text else None


def _checked(pattern: str, sql_type: str) -> str:
    """Text of another form fails the query. As NA, it would quietly drop rows."""
    return f"CAST(CASE WHEN $0 <> '' THEN coalesce(substring($0 FROM '{pattern}'), 'not ISO 8601') END AS {sql_type})"


_FIXED = "CAST(trim_scale(CAST($0 AS numeric)) AS text)"
_SCIENTIFIC = r"regexp_replace(ltrim(to_char($0, '9.99999999999999EEEE')), '\.?0*e', 'e')"
_DOUBLE_TEXT = computed(
    "number_as_text",
    _number_text,
    f"(CASE WHEN abs($0) = CAST('Infinity' AS float8) THEN replace({_FIXED}, 'inity', '') "
    f'WHEN length({_SCIENTIFIC}) < length({_FIXED}) THEN {_SCIENTIFIC} ELSE {_FIXED} END COLLATE "C")',
)
_INTEGER_TEXT = computed("integer_as_text", str, '(CAST($0 AS text) COLLATE "C")', "CAST($0 AS TEXT)")
_LOGICAL_TEXT = Spelling("CASE WHEN $0 THEN 'TRUE' WHEN NOT $0 THEN 'FALSE' END")
_DATE_TEXT = computed(
    "date_as_text",
    lambda days: day_at(days).isoformat(),
    "(to_char(DATE '1970-01-01' + CAST(floor($0) AS integer), 'YYYY-MM-DD') COLLATE \"C\")",
)
_TEXT_NUMBER = computed("as_numeric", _parse_number, f"CASE WHEN $0 ~* '{_NUMBER}' THEN CAST($0 AS float8) END")
_TEXT_DATE = computed("as_date", _parse_date, f"({_checked(_DATE, 'date')} - DATE '1970-01-01')")
_TEXT_TIME = computed("as_time", _parse_time, f"CAST(extract(epoch FROM {_checked(_TIME, 'timestamp')}) AS float8)")
_TIME_DATE = computed("time_as_date", lambda seconds: int(seconds // DAY), f"floor($0 / {DAY}.0)")
_DATE_TIME = computed("date_as_time", lambda days: days * DAY, f"($0 * {DAY}.0)", f"($0 * {DAY})")
_LOGICAL_NUMBER = computed("logical_as_number", int, "CAST($0 AS integer)", "$0")
_TRUNCATE = computed(
    "as_integer",
    lambda number: int(number) if abs(number) < 2**31 else None,
    "CASE WHEN abs($0) < 2147483648 THEN CAST(trunc($0) AS integer) END",
)


def _refuse(value: Value, wanted: str, hint: str = "") -> CrudError:
    named = "this" if value.column is None else value.column.name
    return CrudError(f"Expected {wanted}, but {named} is of the kind '{value.kind.value}'. {hint}".strip())


def to_number(value: Value) -> Value:
    if value.kind is Kind.LOGICAL:
        return apply(_LOGICAL_NUMBER, Kind.INTEGER, value)
    if value.kind is Kind.ANY:
        return apply(_TEXT_NUMBER, Kind.DOUBLE, value)
    if value.kind not in NUMBERS:
        raise _refuse(value, "a number", "Convert it with as.numeric() or as.Date().")
    return value


def to_logical(value: Value) -> Value:
    if value.kind is Kind.LOGICAL:
        return value
    if value.kind not in (*NUMBERS, Kind.ANY):
        raise _refuse(value, "a condition", "Repeat the column in each comparison, or use %in%.")
    return apply("($0 <> 0)", Kind.LOGICAL, to_number(value))


@function("as.character(x)")
def to_text(value: Value) -> Value:
    if value.maybe_nan:
        raise CrudError("This number may be NaN, which a database cannot write as R does. Compare it as a number.")
    if value.kind is Kind.TEXT:
        return value
    if value.is_na:
        return Value(Kind.TEXT)
    if value.kind is Kind.LOGICAL and value.is_constant:
        return Value(Kind.TEXT, str(bool(value.constant)).upper())
    if value.column is not None and value.kind in (Kind.INTEGER, Kind.DOUBLE):  # SQLite lets text into these
        value = replace(value, expression=apply(Spelling("$0", "$1"), value.kind, value, raw(value)).sql)
    spellings = {Kind.LOGICAL: _LOGICAL_TEXT, Kind.DOUBLE: _DOUBLE_TEXT, Kind.DATE: _DATE_TEXT}
    if value.kind in (Kind.TIME, Kind.OTHER):
        raise _refuse(value, "text", "A datetime becomes text with format(x, '%Y-%m-%d %H:%M:%S').")
    return apply(spellings.get(value.kind, _INTEGER_TEXT), Kind.TEXT, value)


def raw(value: Value) -> Value:
    """A column as it is stored."""
    return replace(value, expression=value.column)


@function("as.Date(x)", "as_date(x)", "ymd(x)", "date(x)")
def to_date(value: Value) -> Value:
    return _to_moment(value, Kind.DATE, _TIME_DATE, _TEXT_DATE)


def to_time(value: Value) -> Value:
    return _to_moment(value, Kind.TIME, _DATE_TIME, _TEXT_TIME)


def _to_moment(value: Value, kind: Kind, from_moment: Spelling, from_text: Spelling) -> Value:
    if value.kind is kind:
        return value
    if value.is_na:
        return Value(kind)
    if value.kind not in (*MOMENTS, Kind.TEXT, Kind.ANY):
        raise _refuse(value, "a date", "Write one as as.Date('2024-01-31'), or compare year(x).")
    return apply(from_moment if value.kind in MOMENTS else from_text, kind, value)


@function("as.POSIXct(x, tz = 'UTC')", "as_datetime(x, *, tz = 'UTC')", "ymd_hms(x, *, tz = 'UTC')")
def _as_time(value: Value, zone: Value) -> Value:
    choice(zone, "tz", "UTC", "GMT")
    return to_time(value)


@function("as.numeric(x)", "as.double(x)")
def _as_numeric(value: Value) -> Value:
    if value.kind is Kind.TEXT:
        return apply(_TEXT_NUMBER, Kind.DOUBLE, value)
    number = value if value.kind in MOMENTS else to_number(value)
    return replace(number, kind=Kind.DOUBLE, column=None)


@function("as.integer(x)")
def _as_integer(value: Value) -> Value:
    if value.kind is Kind.INTEGER:
        return value
    return replace(apply(_TRUNCATE, Kind.INTEGER, _as_numeric(value)), maybe_nan=False)


@function("as.logical(x)")
def _as_logical(value: Value) -> Value:
    if value.kind is not Kind.TEXT:
        return to_logical(value)
    true, false = "('TRUE', 'true', 'True', 'T')", "('FALSE', 'false', 'False', 'F')"
    return apply(f"CASE WHEN $0 IN {true} THEN 1 = 1 WHEN $0 IN {false} THEN 1 = 0 END", Kind.LOGICAL, value)


def unify(values: Sequence[Value], strict: bool = False) -> list[Value]:
    """Bring values to one kind, as base R does. dplyr's own functions are `strict`, and mix no text with the rest."""
    kinds = {value.kind for value in values if value is not NA}
    known = kinds - {Kind.ANY}
    if Kind.OTHER in kinds:
        raise _refuse(next(v for v in values if v.kind is Kind.OTHER), "a simple value", "Use ==, %in% or is.na().")
    if strict and Kind.TEXT in known and len(known) > 1:
        raise CrudError("Text cannot be combined with other kinds here. Convert it with as.numeric() or as.Date().")
    if kinds <= {Kind.LOGICAL} or not known:
        return list(values)
    for kind, convert in ((Kind.TIME, to_time), (Kind.DATE, to_date), (Kind.TEXT, to_text)):
        if kind in known:
            return [convert(value) for value in values]
    numbers = [to_number(value) for value in values]
    kind = Kind.DOUBLE if kinds & {Kind.DOUBLE, Kind.ANY} else Kind.INTEGER
    return [replace(number, kind=kind) for number in numbers]
