"""Logic, missing values and choosing between values. SQL's NULL follows the same three-valued logic as NA."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..errors import CrudError
from ..kinds import MOMENTS, Kind
from .casts import raw, to_logical, unify
from .functions import function
from .sql import Fragment, Spelling
from .value import NA, Value, apply

MOST_INDEXED_BRANCHES = 50  # SQLite plans the whole filter again for each branch
_AND, _OR = Spelling("($*)", separator=" AND "), Spelling("($*)", separator=" OR ")


@dataclass(frozen=True)
class Formula:
    left: object
    right: object


@function("&(...)")
def all_of(conditions: Sequence[Value]) -> Value:
    narrowings = [condition.narrowing for condition in conditions if condition.narrowing is not None]
    joined = apply(_AND, Kind.LOGICAL, *map(to_logical, conditions))
    return replace(joined, narrowing=Fragment(_AND, *narrowings) if narrowings else None)


@function("|(...)")
def any_of(conditions: Sequence[Value]) -> Value:
    narrowings = [condition.narrowing for condition in conditions if condition.narrowing is not None]
    joined = apply(_OR, Kind.LOGICAL, *map(to_logical, conditions))
    narrows = len(narrowings) == len(conditions) <= MOST_INDEXED_BRANCHES
    return replace(joined, narrowing=Fragment(_OR, *narrowings) if narrows else None)


@function("!(x)")
def negate(condition: Value) -> Value:
    return apply("(NOT $0)", Kind.LOGICAL, to_logical(condition))


@function("xor(x, y)")
def _xor(x: Value, y: Value) -> Value:
    return apply("($0 <> $1)", Kind.LOGICAL, to_logical(x), to_logical(y))


@function("is.na(x)")
def is_na(x: Value) -> Value:
    if x.column is None:
        return apply("($0 IS NULL)", Kind.LOGICAL, x)
    if x.kind is Kind.DOUBLE:
        return apply(Spelling("($0 IS NULL)", postgresql="($0 IS NULL OR $0 = 'NaN')"), Kind.LOGICAL, raw(x))
    missing = Fragment("($0 IS NULL)", x.column)
    return Value(Kind.LOGICAL, expression=missing, table=x.table, narrowing=missing)


@function("complete.cases(...)")
def _complete_cases(values: list[Value]) -> Value:
    return negate(any_of([is_na(value) for value in at_least_one(values)]))


def at_least_one(values: list[Value]) -> list[Value]:
    if not values:
        raise CrudError("A function was called without the values that it works on.")
    return values


@function("coalesce(...)")
def coalesce(values: list[Value]) -> Value:
    values = unify(at_least_one(values), strict=True)
    return apply("coalesce($*)", _kind(values), *values) if len(values) > 1 else values[0]


@function("replace_na(data, replace)")
def _replace_na(x: Value, replacement: Value) -> Value:
    return coalesce([x, replacement])


@function("na_if(x, y)")
def _na_if(x: Value, y: Value) -> Value:
    kept, other = unify([x, y], strict=True)
    kind = x.kind if x.kind is Kind.INTEGER else kept.kind
    return apply("CASE WHEN $0 = $1 THEN NULL ELSE $0 END", kind, kept, other)


def _kind(values: Sequence[Value]) -> Kind:
    return next((value.kind for value in values if value is not NA), Kind.LOGICAL)


def first_match(conditions: Sequence[Value], results: Sequence[object], otherwise: Value | None) -> Value:
    plain = [result for result in (*results, otherwise or NA) if isinstance(result, Value)]
    if len(plain) <= len(results) or not conditions:
        raise CrudError("Write each case as condition ~ value.")
    if any(not isinstance(condition, Value) or condition.kind is not Kind.LOGICAL for condition in conditions):
        raise CrudError("Each condition must be TRUE or FALSE, such as active == 1.")
    plain, count = unify(plain, strict=True), len(conditions)
    cases = " ".join(f"WHEN ${index} THEN ${count + index}" for index in range(count))
    return apply(f"CASE {cases} ELSE ${2 * count} END", _kind(plain), *conditions, *plain)


@function("if_else(condition, true, false, missing = NULL)")
def if_else(condition: Value, yes: Value, no: Value, missing: Value | None = None) -> Value:
    if condition.table is None and (yes.table is not None or no.table is not None):
        raise CrudError("The condition is the same for all rows, so R would not choose row by row.")
    return first_match([condition, negate(condition)], [yes, no], missing)


@function("ifelse(test, yes, no)")
def _ifelse(test: Value, yes: Value, no: Value) -> Value:
    if yes.kind in MOMENTS or no.kind in MOMENTS:
        raise CrudError("In R, ifelse() turns dates into numbers. Use if_else().")
    return if_else(to_logical(test), yes, no)


def formulas(cases: list[object]) -> list[Formula]:
    found = [case for case in cases if isinstance(case, Formula)]
    if len(found) < len(cases):
        raise CrudError("Write each case as condition ~ value.")
    return found


@function("case_when(..., .default = NULL)", special="...")
def _case_when(cases: list[object], default: Value | None) -> Value:
    conditions = [case.left for case in formulas(cases)]
    return first_match(conditions, [case.right for case in formulas(cases)], default)  # type: ignore[arg-type]
