"""Comparisons and %in%. Where a column meets constants, they also give an index something to work with."""

import functools
import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from sqlalchemy import Column, literal, types

from ..errors import CrudError
from ..kinds import MOMENTS, Kind, is_decimal, kind_of, plain_type
from ..values import for_column
from .casts import DAY, day_at, moment_at, raw, unify
from .columns import is_single_precision
from .conditions import all_of, any_of, first_match, formulas, is_na, negate
from .functions import function
from .sql import Fragment, Spelling
from .value import Value, apply, constant
from .vectors import Vector, items_of

_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_IN_SQL = {"==": "=", "!=": "<>"}
_ORDERS_ALIKE_EVERYWHERE = re.compile(r"[0-9 :./-]*|\d{4}-\d\d-\d\dT[0-9:.]*Z?")


def compare(symbol: str, left: Value, right: Value) -> Value:
    if left.is_constant and not right.is_constant:
        return compare(_MIRRORED[symbol], right, left)
    if symbol not in _IN_SQL:
        _check_order(left, right)
    left, right = _comparable(left, [right])
    template = f"($0 {_IN_SQL.get(symbol, symbol)} $1)"
    if left.column is None or not right.is_constant or right.is_na:
        return apply(template, Kind.LOGICAL, left, right)
    bound = _bound_for(left.column, right)
    exact = apply(template, Kind.LOGICAL, left, bound)
    if left.kind in MOMENTS:
        return _with_day_range(exact, template, left.column, right, symbol)
    if symbol == "!=" or not _indexable(left.column):
        return exact
    # Any collation finds all equal text, but orders it in its own way.
    stored = left.sql if left.kind is Kind.TEXT and symbol != "==" else left.column
    return replace(exact, narrowing=Fragment(template, stored, bound.sql))


for _symbol in _MIRRORED:
    function(f"{_symbol}(x, y)")(functools.partial(compare, _symbol))


def _check_order(left: Value, right: Value) -> None:
    kinds = {left.kind, right.kind}
    if left.is_na or right.is_na or Kind.TEXT not in kinds or kinds & set(MOMENTS):
        return
    if kinds - {Kind.TEXT, Kind.ANY}:
        raise CrudError(
            "R would order this number as text, where '9' > '10'. Use as.numeric(x), year(x) or a date in quotes."
        )
    if right.is_constant and not _ORDERS_ALIKE_EVERYWHERE.fullmatch(right.constant):
        raise CrudError("The order of letters depends on R's locale. Use a pattern, such as grepl('^[A-L]', x).")


def _comparable(left: Value, others: Sequence[Value]) -> list[Value]:
    column = left.column
    if left.kind is not Kind.OTHER or column is None or not all(other.is_constant for other in others):
        return unify([left, *others])
    # A type that R lacks, such as a UUID: the column's own type reads the constants.
    stored = [literal(for_column(column, other.constant), column.type) for other in others]
    return [
        left,
        *(o if o.is_na else Value(Kind.OTHER, expression=s) for o, s in zip(others, stored, strict=True)),
    ]


def _indexable(column: Column[Any]) -> bool:
    """Whether comparing the stored value finds every row that R would."""
    is_enum = isinstance(plain_type(column.type), types.Enum)
    return not (is_single_precision(column) or is_enum or kind_of(column.type) is Kind.LOGICAL)


def _bound_for(column: Column[Any], value: Value) -> Value:
    """A decimal column is compared with every digit that was written."""
    if not is_decimal(column.type) or not value.is_constant or value.kind is not Kind.DOUBLE:
        return value
    digits = literal(value.digits or Decimal(repr(value.constant)), types.Numeric())
    return Value(value.kind, expression=Fragment(Spelling("$1", sqlite="$0"), value.sql, digits))


def _with_day_range(exact: Value, template: str, column: Column[Any], moment: Value, symbol: str) -> Value:
    days = moment.constant / (DAY if moment.kind is Kind.TIME else 1)
    if not -719_000 < days < 2_932_000:  # the years 1 to 9999
        return exact
    # SQLite holds these as text in any time zone, so the range has a day to spare at each end.
    ends = [(">=", -1)] * (symbol in ("==", ">", ">=")) + [("<", 2)] * (symbol in ("==", "<", "<="))
    limits = [
        Fragment(
            Spelling(f"$0 {side} $1", postgresql=f"$0 {side} CAST($1 AS date)"),
            column,
            literal(day_at(days + spare).isoformat()),
        )
        for side, spare in ends
    ]
    stored = day_at(days) if kind_of(column.type) is Kind.DATE else moment_at(moment.constant).replace(tzinfo=None)
    direct = Fragment(template, column, literal(stored))
    return replace(
        exact,
        expression=Fragment(Spelling("$1", sqlite="$0", postgresql="$0"), exact.sql, direct),
        narrowing=Fragment(Spelling("($*)", separator=" AND "), *limits) if limits else None,
    )


@function("between(x, left, right)")
def between(x: Value, low: Value, high: Value) -> Value:
    unify([x, low, high], strict=True)
    return all_of([compare(">=", x, low), compare("<=", x, high)])


def _or_false(condition: Value) -> Value:
    return replace(apply("coalesce($0, 1 = 0)", Kind.LOGICAL, condition), narrowing=condition.narrowing)


@function("%in%(x, table)", "is.element(el, table)", special="table")
def is_in(x: Value, among: object) -> Value:
    if isinstance(among, Value) and among.table is not None:
        return _in_column(x, among)
    if isinstance(among, Vector) and isinstance(span := among.content, range) and x.kind is Kind.INTEGER:
        low, high = sorted((span[0], span[-1]))
        return _or_false(between(x, constant(low), constant(high)))
    original = x
    x, *items = _comparable(x, items_of(among))
    if any(item.maybe_nan or (x.maybe_nan and (item.is_na or not item.is_constant)) for item in items):
        raise CrudError("%in% tells NaN from NA, and a database does not. Use == and is.na().")
    listed = [item for item in items if not item.is_na]
    tests = [_or_false(_in_list(x, listed))] if listed else []
    if len(listed) < len(items):
        tests.append(is_na(original))
    if x.kind is not Kind.OTHER:
        tests += [all_of([is_na(x), is_na(item)]) for item in listed if not item.is_constant]
    return any_of(tests) if tests else Value(Kind.LOGICAL, expression=Fragment("(1 = 0)"), table=x.table)


def _in_list(x: Value, items: list[Value]) -> Value:
    constants = all(item.is_constant for item in items)
    listed = Fragment("$*", *(item.sql if x.column is None else _bound_for(x.column, item).sql for item in items))
    found = Value(Kind.LOGICAL, expression=Fragment("($0 IN ($1))", x.sql, listed), table=x.table)
    if x.column is None or not constants or x.kind in MOMENTS or not _indexable(x.column):
        return found
    return replace(found, narrowing=Fragment("($0 IN ($1))", raw(x).sql, listed))


def _in_column(x: Value, among: Value) -> Value:
    if x.table is None or x.maybe_nan or among.maybe_nan:
        raise CrudError("In R, %in% searches the whole column, not one row. Use == or str_detect().")
    x, among = unify([x, among])
    template = "coalesce($0 IN (SELECT $1 FROM $2), $0 IS NULL AND EXISTS (SELECT 1 FROM $2 WHERE $1 IS NULL))"
    assert x.table is not None
    return Value(Kind.LOGICAL, expression=Fragment(template, x.sql, among.sql, x.table), table=x.table)


@function("%notin%(x, table)", special="table")
def _not_in(x: Value, among: object) -> Value:
    return negate(is_in(x, among))


@function("case_match(.x, ..., .default = NULL)", special="...")
def _case_match(x: Value, cases: list[object], default: Value | None) -> Value:
    for case in formulas(cases):
        unify([x, *items_of(case.left)], strict=True)
    conditions = [is_in(x, case.left) for case in formulas(cases)]
    return first_match(conditions, [case.right for case in formulas(cases)], default)
