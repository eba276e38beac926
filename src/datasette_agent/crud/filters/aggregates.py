"""Summaries of the whole table, as in an ungrouped filter(). Other conditions do not narrow them."""

import functools
import math
from array import array
from collections.abc import Callable, Sequence
from itertools import chain, repeat

from sqlalchemy import Table

from ..errors import CrudError
from ..kinds import MOMENTS, Kind
from .casts import to_number
from .functions import function
from .sql import PREFIX, Fragment, Spelling
from .value import Value, constant, flag, setting


def _sum(numbers: Sequence[float]) -> float:
    try:
        return math.fsum(numbers)
    except OverflowError, ValueError:
        return sum(numbers)


def _mean(numbers: Sequence[float]) -> float:
    """Corrected for rounding as in R, so that equal values equal their mean."""
    rough = _sum(numbers) / len(numbers)
    if not math.isfinite(rough):
        return rough
    return rough + math.fsum(chain(numbers, repeat(-rough, len(numbers)))) / len(numbers)


def _variance(numbers: Sequence[float]) -> float:
    mean = _mean(numbers)
    return _sum([(n - mean) * (n - mean) for n in numbers]) / (len(numbers) - 1) if len(numbers) > 1 else math.nan


def _quantile(numbers: Sequence[float], share: float) -> float:
    ordered, position = sorted(numbers), 1 + (len(numbers) - 1) * share
    low, high, part = ordered[math.floor(position) - 1], ordered[math.ceil(position) - 1], position % 1
    return low if low == high else (1 - part) * low + part * high


def _collector(summarise: Callable[..., float]) -> type:
    class Collector:
        def __init__(self) -> None:
            self.numbers = array("d")
            self.options: tuple[float, ...] = ()

        def step(self, number: float | None, *options: float) -> None:
            if number is not None:
                self.numbers.append(number)
                self.options = options

        def finalize(self) -> float | None:
            return summarise(self.numbers, *self.options) if self.numbers else None

    return Collector


_SUMMARIES: dict[str, Callable[..., float]] = {
    "sum": _sum,
    "mean": _mean,
    "var": _variance,
    "sd": lambda numbers: math.sqrt(_variance(numbers)),
    "quantile": _quantile,
}
SQLITE_AGGREGATES = {PREFIX + name: _collector(summarise) for name, summarise in _SUMMARIES.items()}

# Summing in decimal keeps PostgreSQL's rounding errors from adding up.
_DECIMAL = "CAST(CAST($0 AS text) AS numeric) + 0.00000000000000000000"


def _summary(x: Value, na_rm: Value, kind: Kind, sqlite: str, postgresql: str, *options: Value) -> Value:
    if x.table is None:
        raise CrudError("A summary needs a column, as in mean(age, na.rm = TRUE).")
    spelling = Spelling(sqlite=sqlite, postgresql=postgresql, what="A summary")
    summary = Fragment(spelling, x.sql, *(option.sql for option in options))
    if not flag(na_rm, "na.rm"):
        if x.column is not None and x.column.nullable and not x.column.primary_key:
            raise CrudError(f"One missing {x.column.name} would make this NA for every row. Add na.rm = TRUE.")
        summary = Fragment("CASE WHEN count($0) = count(*) THEN $1 END", x.sql, summary)
    return Value(kind, expression=Fragment("(SELECT $0 FROM $1)", summary, x.table))


def _number_or_moment(x: Value) -> tuple[Value, Kind]:
    return (x, x.kind) if x.kind in MOMENTS else (to_number(x), Kind.DOUBLE)


@function("mean(x, *, na.rm = FALSE)")
def _mean_of(x: Value, na_rm: Value) -> Value:
    x, kind = _number_or_moment(x)
    if x.kind is Kind.INTEGER:
        return _summary(x, na_rm, kind, "avg($0)", "CAST(sum($0) AS float8) / nullif(count($0), 0)")
    return _summary(x, na_rm, kind, f"{PREFIX}mean($0)", f"CAST(avg({_DECIMAL}) AS float8)")


@function("sum(x, *, na.rm = FALSE)")
def _sum_of(x: Value, na_rm: Value) -> Value:
    x = to_number(x)
    if x.kind is Kind.INTEGER:
        return _summary(x, na_rm, x.kind, "coalesce(sum($0), 0)", "coalesce(sum($0), 0)")
    return _summary(x, na_rm, x.kind, f"coalesce({PREFIX}sum($0), 0)", f"CAST(coalesce(sum({_DECIMAL}), 0) AS float8)")


def _spread(name: str, postgresql: str, x: Value, na_rm: Value) -> Value:
    postgresql = f"nullif(CAST({postgresql}({_DECIMAL}) AS float8), 'NaN')"
    return _summary(to_number(x), na_rm, Kind.DOUBLE, f"{PREFIX}{name}($0)", postgresql)


function("sd(x, na.rm = FALSE)")(functools.partial(_spread, "sd", "stddev_samp"))
function("var(x, *, na.rm = FALSE)")(functools.partial(_spread, "var", "var_samp"))


@function("quantile(x, probs, na.rm = FALSE)")
def _quantile_of(x: Value, share: Value, na_rm: Value) -> Value:
    if not 0 <= setting(share, "probs", Kind.INTEGER, Kind.DOUBLE) <= 1:
        raise CrudError("probs must be between 0 and 1.")
    x, kind = _number_or_moment(x)
    # percentile_cont() interpolates in another order, which can move a value across the cut.
    position, ordered = "(1 + (count($0) - 1) * CAST($1 AS float8))", "(array_agg(CAST($0 AS float8) ORDER BY $0))"
    low, high = (f"{ordered}[CAST({to_whole}({position}) AS integer)]" for to_whole in ("floor", "ceil"))
    part = f"({position} - floor({position}))"
    postgresql = f"CASE WHEN {low} = {high} THEN {low} ELSE (1 - {part}) * {low} + {part} * {high} END"
    return _summary(x, na_rm, kind, f"{PREFIX}quantile($0, $1)", postgresql, share)


@function("median(x, na.rm = FALSE)")
def _median_of(x: Value, na_rm: Value) -> Value:
    return _quantile_of(x, constant(0.5), na_rm)


def _extreme(name: str, sign: str, x: Value, na_rm: Value) -> Value:
    if x.kind in (Kind.TEXT, *MOMENTS):
        return _summary(x, na_rm, x.kind, f"{name}($0)", f"{name}($0)")
    x = to_number(x)
    sqlite, postgresql = f"{sign}9e999", f"CAST('{sign}Infinity' AS numeric)"  # R's answer when there are no values
    return _summary(x, na_rm, x.kind, f"coalesce({name}($0), {sqlite})", f"coalesce({name}($0), {postgresql})")


function("min(x, *, na.rm = FALSE)")(functools.partial(_extreme, "min", ""))
function("max(x, *, na.rm = FALSE)")(functools.partial(_extreme, "max", "-"))


@function("n_distinct(x, *, na.rm = FALSE)")
def _distinct(x: Value, na_rm: Value) -> Value:
    if x.maybe_nan:
        raise CrudError("n_distinct() tells NaN from NA, and a database does not.")
    missing = "" if flag(na_rm, "na.rm") else " + CASE WHEN count($0) < count(*) THEN 1 ELSE 0 END"
    template = f"count(DISTINCT $0){missing}"
    return _summary(x, constant(True), Kind.INTEGER, template, template)


@function("n()")
def row_count(table: Table) -> Value:
    return Value(Kind.INTEGER, expression=Fragment("(SELECT count(*) FROM $0)", table))
