"""Dates and times, from base R and lubridate. Every time is in UTC."""

import calendar
import functools
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime

from ..errors import CrudError
from ..kinds import MOMENTS, Kind
from .casts import DAY, day_at, days_of, moment_at, to_date, to_text, to_time
from .functions import function
from .sql import Spelling, computed
from .value import Value, apply, choice, constant, flag, setting, whole

_DAY = "(DATE '1970-01-01' + CAST(floor($0) AS integer))"
_MOMENT = "(to_timestamp($0) AT TIME ZONE 'UTC')"
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": DAY, "weeks": 7 * DAY}
_FORMATS = {
    "%Y": "YYYY",
    "%y": "YY",
    "%m": "MM",
    "%d": "DD",
    "%j": "DDD",
    "%u": "ID",
    "%F": "YYYY-MM-DD",
    "%H": "HH24",
    "%M": "MI",
    "%S": "SS",
    "%T": "HH24:MI:SS",
    "%B": "FMMonth",
    "%b": "Mon",
    "%A": "FMDay",
    "%a": "Dy",
}


@dataclass(frozen=True)
class Period:
    months: int = 0
    seconds: int = 0


def _day_part(name: str, python: Callable[[date], int], field: str) -> Spelling:
    return computed(name, lambda days: python(day_at(days)), f"extract({field} FROM {_DAY})")


def _time_part(name: str, python: Callable[[datetime], float]) -> Spelling:
    return computed(name, lambda seconds: python(moment_at(seconds)), f"extract({name} FROM {_MOMENT})")


_DAY_OF_MONTH = _day_part("day", lambda day: day.day, "day")
_DAY_OF_YEAR = _day_part("yday", lambda day: day.timetuple().tm_yday, "doy")
_WEEKDAY = _day_part("isodow", date.isoweekday, "isodow")
_MONTH = _day_part("month", lambda day: day.month, "month")
_DAY_PARTS = {
    "year": _day_part("year", lambda day: day.year, "year"),
    "quarter": _day_part("quarter", lambda day: (day.month + 2) // 3, "quarter"),
    "day": _DAY_OF_MONTH,
    "mday": _DAY_OF_MONTH,
    "yday": _DAY_OF_YEAR,
    "isoweek": _day_part("isoweek", lambda day: day.isocalendar().week, "week"),
    "isoyear": _day_part("isoyear", lambda day: day.isocalendar().year, "isoyear"),
    "week": computed(
        "week", lambda days: (day_at(days).timetuple().tm_yday + 6) // 7, f"div(extract(doy FROM {_DAY}) + 6, 7)"
    ),
}
_TIME_PARTS = {
    "hour": _time_part("hour", lambda moment: moment.hour),
    "minute": _time_part("minute", lambda moment: moment.minute),
    "second": _time_part("second", lambda moment: moment.second + moment.microsecond / 1e6),
}


def _part(spelling: Spelling, convert: Callable[[Value], Value], x: Value) -> Value:
    return apply(spelling, Kind.DOUBLE if spelling.what == "second" else Kind.INTEGER, convert(x))


for _parts, _convert in ((_DAY_PARTS, to_date), (_TIME_PARTS, to_time)):
    for _name, _spelling in _parts.items():
        function(f"{_name}(x)")(functools.partial(_part, _spelling, _convert))


def _no_label(label: Value) -> None:
    if flag(label, "label"):
        raise CrudError("Labels are factors in R. Compare the number, or use format(as.Date(x), '%b') or '%a'.")


@function("month(x, label = FALSE)")
def _month(x: Value, label: Value) -> Value:
    _no_label(label)
    return _part(_MONTH, to_date, x)


@function("wday(x, label = FALSE, *, week_start = 7)")
def _weekday(x: Value, label: Value, week_start: Value) -> Value:
    _no_label(label)
    if (start := whole(week_start, "week_start")) not in range(1, 8):
        raise CrudError("week_start must be from 1 (Monday) to 7 (Sunday).")
    return apply("(($0 + 7 - $1) % 7 + 1)", Kind.INTEGER, _part(_WEEKDAY, to_date, x), constant(start))


@function("leap_year(date)")
def _leap_year(x: Value) -> Value:
    year = x if x.kind is Kind.INTEGER else _part(_DAY_PARTS["year"], to_date, x)
    return apply("($0 % 4 = 0 AND ($0 % 100 <> 0 OR $0 % 400 = 0))", Kind.LOGICAL, year)


@function("Sys.Date()", "today()")
def _today() -> Value:
    return to_date(_now())


@function("Sys.time()", "now()")
def _now() -> Value:
    return Value(Kind.TIME, time.time())


@function("make_date(year, month = 1, day = 1)")
def _make_date(year: Value, month: Value, day: Value) -> Value:
    return to_date(constant(f"{whole(year, 'year'):04}-{whole(month, 'month')}-{whole(day, 'day')}"))


def _moment(x: Value) -> Value:
    if x.kind not in MOMENTS:
        raise CrudError("This needs a date. Convert text with as.Date(x) first.")
    return x


_FORMAT = computed(
    "format", lambda seconds, form, _: moment_at(seconds).strftime(form), f'(to_char({_MOMENT}, $2) COLLATE "C")'
)


@function("strftime(x, format)")
def _strftime(x: Value, form: Value) -> Value:
    pieces = re.findall(r"%?.", setting(form, "format", Kind.TEXT), re.S)
    if not pieces or not all(piece in _FORMATS or re.fullmatch(r"[\w :/.,-]", piece) for piece in pieces):
        raise CrudError(f"A format can hold letters, digits, separators and {' '.join(_FORMATS)}.")
    for_postgres = "".join(_FORMATS.get(piece, f'"{piece}"') + '""' for piece in pieces)
    return apply(_FORMAT, Kind.TEXT, to_time(x), form, constant(for_postgres))


@function("format(x, format = NULL)")
def _format(x: Value, form: Value | None) -> Value:
    return to_text(_moment(x)) if form is None else _strftime(_moment(x), form)


@function("weekdays(x)")
def _weekday_name(x: Value) -> Value:
    return _format(x, constant("%A"))


_DIFFERENCE = computed("difftime", lambda x, y, unit: (x - y) / unit, "(CAST($0 - $1 AS float8) / $2)")


@function("difftime(time1, time2, *, units)")
def _difftime(x: Value, y: Value, units: Value) -> Value:
    unit = _SECONDS[choice(units, "units", *_SECONDS)]
    return apply(_DIFFERENCE, Kind.DOUBLE, to_time(x), to_time(y), constant(unit))


def _start_of(days: int, unit: str) -> int:
    day = day_at(days)
    if unit in ("day", "week"):
        return days_of(day) - (day.isoweekday() % 7 if unit == "week" else 0)
    return days_of(date(day.year, {"year": 1, "quarter": (day.month - 1) // 3 * 3 + 1, "month": day.month}[unit], 1))


_START = computed(
    "floor_date",
    _start_of,
    f"CASE $1 WHEN 'week' THEN floor($0) - extract(dow FROM {_DAY}) "
    f"ELSE CAST(date_trunc($1, CAST({_DAY} AS timestamp)) AS date) - DATE '1970-01-01' END",
)


@function("floor_date(x, unit)")
def _floor_date(x: Value, unit: Value) -> Value:
    choice(unit, "unit", "day", "week", "month", "quarter", "year")
    start = apply(_START, Kind.DATE, to_date(_moment(x)), unit)
    return start if x.kind is Kind.DATE else to_time(start)


def _period(unit: Period, count: Value) -> Period | Value:
    if count.kind in MOMENTS and unit.months == 1:  # base R's months() names the month
        return _format(count, constant("%B"))
    times = whole(count, "The length of a period")
    return Period(unit.months * times, unit.seconds * times)


_PERIODS = {"years": Period(12), "months": Period(1), "minutes": Period(0, 60), "seconds": Period(0, 1)}
for _name, _unit in (_PERIODS | {name: Period(0, _SECONDS[name]) for name in ("weeks", "days", "hours")}).items():
    function(f"{_name}(x)")(functools.partial(_period, _unit))


def _add_months(seconds: float, months: int, roll_back: bool) -> float | None:
    moment = moment_at(seconds)
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    day = min(moment.day, calendar.monthrange(year, month + 1)[1])
    return moment.replace(year, month + 1, day).timestamp() if roll_back or day == moment.day else None


_LATER = f"({_MOMENT} + make_interval(months => CAST($1 AS integer)))"
_ADD_MONTHS = computed(
    "add_months",
    _add_months,
    f"CASE WHEN $2 OR extract(day FROM {_LATER}) = extract(day FROM {_MOMENT}) "
    f"THEN CAST(extract(epoch FROM {_LATER}) AS float8) END",
)
_ADD_SECONDS = computed("add_seconds", lambda moment, seconds: moment + seconds, "($0 + $1)", "($0 + $1)")


def shift(x: Value, period: object, sign: int, roll_back: bool = False) -> Value:
    """As in lubridate, a month after January 31 is NA, unless it rolls back to the end of February."""
    if not isinstance(period, Period):
        raise CrudError("Expected a period, such as months(1).")
    if period.months:
        moved = apply(_ADD_MONTHS, Kind.TIME, to_time(_moment(x)), constant(sign * period.months), constant(roll_back))
    else:
        moved = apply(_ADD_SECONDS, Kind.TIME, to_time(_moment(x)), constant(sign * period.seconds))
    return to_date(moved) if x.kind is Kind.DATE and period.seconds % DAY == 0 else moved


function("%m+%(x, period)", special="period")(functools.partial(shift, sign=1, roll_back=True))
function("%m-%(x, period)", special="period")(functools.partial(shift, sign=-1, roll_back=True))
