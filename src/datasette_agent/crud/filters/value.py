"""What a piece of a filter stands for once it is translated."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from sqlalchemy import Column, ColumnElement, Table, literal

from ..errors import CrudError
from ..kinds import Kind
from ..values import INT64
from .sql import Fragment, Spelling

_POSTGRES_TYPES = {Kind.LOGICAL: "boolean", Kind.TEXT: "text"}


@dataclass(frozen=True, eq=False)
class Value:
    """A constant if it has no `expression`. NA is None, or NULL."""

    kind: Kind
    constant: Any = None
    expression: ColumnElement[Any] | None = None
    table: Table | None = None  # set when the value differs from row to row
    column: Column[Any] | None = None  # set when the value is a column and nothing more
    narrowing: Fragment | None = None  # true wherever this condition is, and simple enough for an index
    maybe_nan: bool = False  # NaN travels as NULL, which is wrong only where R tells it from NA
    digits: Decimal | None = None  # a number as it was written, for decimal columns

    @property
    def is_constant(self) -> bool:
        return self.expression is None

    @property
    def is_na(self) -> bool:
        return self.is_constant and self.constant is None

    @property
    def sql(self) -> ColumnElement[Any]:
        return _bind(self.kind, self.constant) if self.expression is None else self.expression


def constant(value: bool | float | str) -> Value:
    kinds = {bool: Kind.LOGICAL, int: Kind.INTEGER, float: Kind.DOUBLE, str: Kind.TEXT}
    return Value(kinds[type(value)], value)


TRUE, FALSE, NA = constant(True), constant(False), Value(Kind.LOGICAL)


def _bind(kind: Kind, value: Any) -> Fragment:
    if value is None:
        return Fragment(Spelling("NULL", postgresql=f"CAST(NULL AS {_POSTGRES_TYPES.get(kind, 'bigint')})"))
    if kind is Kind.LOGICAL:
        return Fragment("(1 = 1)" if value else "(1 = 0)")
    if isinstance(value, float) and math.isinf(value):
        sign = "-" if value < 0 else ""
        return Fragment(Spelling(sqlite=f"({sign}9e999)", postgresql=f"CAST('{sign}Infinity' AS float8)", what="Inf"))
    if isinstance(value, int) and value not in INT64:
        value = float(value)
    name = "text" if isinstance(value, str) else "float8" if isinstance(value, float) else "bigint"
    return Fragment(Spelling("$0", postgresql=f"CAST($0 AS {name})"), literal(value))


def apply(spelling: Spelling | str, kind: Kind, *arguments: Value, makes_nan: bool = False) -> Value:
    numeric = kind in (Kind.INTEGER, Kind.DOUBLE)
    maybe_nan = numeric and (makes_nan or any(argument.maybe_nan for argument in arguments))
    if isinstance(spelling, Spelling) and spelling.python and all(argument.is_constant for argument in arguments):
        try:
            result = spelling.python(*(argument.constant for argument in arguments))
        except (ValueError, ArithmeticError, TimeoutError) as error:
            raise CrudError(f"The filter holds a value that cannot be used: {error}.") from None
        return Value(kind, result, maybe_nan=maybe_nan and result is None)
    table = next((argument.table for argument in arguments if argument.table is not None), None)
    expression = Fragment(spelling, *(argument.sql for argument in arguments))
    return Value(kind, expression=expression, table=table, maybe_nan=maybe_nan)


def setting(value: Value, name: str, *kinds: Kind) -> Any:
    """An argument that has to be written out in the filter."""
    if not isinstance(value, Value) or not value.is_constant or value.is_na or value.kind not in kinds:
        raise CrudError(f"{name} must be a single constant ({kinds[-1].value}), not NA or a column.")
    return value.constant


def flag(value: Value, name: str) -> bool:
    return bool(setting(value, name, Kind.LOGICAL))


def whole(value: Value, name: str) -> int:
    number = setting(value, name, Kind.INTEGER, Kind.DOUBLE)
    if abs(number) > 2**53 or number != int(number):
        raise CrudError(f"{name} must be a whole number.")
    return int(number)


def choice(value: Value, name: str, *options: str) -> str:
    if (chosen := str(setting(value, name, Kind.TEXT))) not in options:
        raise CrudError(f"{name} must be one of: {', '.join(options)}.")
    return chosen
