"""Values on their way between JSON and a column. One that would change on the way is refused."""

import enum
import json
import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from sqlalchemy import Column, types

from ..common import Json, compact, cut
from .errors import CrudError
from .kinds import Declared, Kind, is_decimal, kind_of, plain_type

LONGEST_CELL = 10_000
LONGEST_NUMBER = 1_000
INT64 = range(-(2**63), 2**63)
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)


def to_json(value: object) -> Any:
    match value:
        case enum.Enum():
            return value.name
        case str() if len(value) > LONGEST_CELL:
            return cut(value, LONGEST_CELL)
        case float() | Decimal() if not Decimal(value).is_finite():
            return str(Decimal(value))
        case Decimal():
            return int(value) if value == int(value) else float(value) if _fits_double(value) else f"{value:f}"
        case None | str() | int() | float():
            return value
        case bytes() | memoryview():
            return f"<BLOB: {len(value)} bytes>"
        case date() | time():
            return value.isoformat()
        case list():
            return [to_json(item) for item in value]
        case dict():
            return {key: to_json(item) for key, item in value.items()}
    return str(value)


def parse_values(values: object) -> Json:
    if isinstance(values, str):
        try:
            values = json.loads(values, parse_float=Decimal)
        except (ValueError, RecursionError, ArithmeticError) as error:
            raise CrudError(f"values is not valid JSON: {error}") from None
    if not isinstance(values, dict):
        raise CrudError('values must be one object of column names and values, such as {"age": 30}.')
    return values


def for_column(column: Column[Any], value: object, on_sqlite: bool = False) -> object:
    """`value` as the column's type wants it bound."""
    if value is None:
        return None
    kind = kind_of(column.type)
    try:
        stored = _CONVERTERS[kind](plain_type(column.type), value)
        return _for_sqlite(stored) if on_sqlite and kind in (Kind.INTEGER, Kind.DOUBLE, Kind.ANY) else stored
    except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
        raise CrudError(f"The value does not fit the column {column.name}: {str(error)[:500]}.") from None


def _fits_double(number: Decimal) -> bool:
    return Decimal(repr(float(number))) == number


def _for_sqlite(value: object) -> object:
    if not isinstance(value, int | Decimal):
        return value
    if INT64.start <= value < INT64.stop and value == int(value):
        return int(value)
    if not _fits_double(Decimal(value)):
        raise ValueError("SQLite would round it, as it keeps 64-bit integers and about 15 digits of other numbers")
    return float(value)


def _decimal(value: object) -> Decimal:
    if isinstance(value, bool) or len(str(value)) > LONGEST_NUMBER or not _NUMBER.fullmatch(str(value)):
        raise ValueError("it takes a number")
    return Decimal(str(value))


def _integer(_: object, value: object) -> int:
    number = _decimal(int(value) if isinstance(value, bool) else value)
    if number != int(number):
        raise ValueError("it takes a whole number")
    if isinstance(value, float) and abs(value) >= 2**53:
        raise ValueError("it may have lost digits already, so send it as text")
    return int(number)


def _double(sql_type: Any, value: object) -> Decimal | float:
    number = _decimal(value)
    if is_decimal(sql_type):
        if sql_type.scale is not None and 10**sql_type.scale % number.as_integer_ratio()[1]:
            raise ValueError(f"it keeps {sql_type.scale} decimal places")
        return number
    if isinstance(sql_type, Declared) and re.search("DECIMAL|NUMERIC", sql_type.name.upper()):
        return number
    if math.isinf(float(number)):
        raise ValueError("it is too large")
    return float(number)


def _logical(_: object, value: object) -> bool:
    if value not in (0, 1):
        raise ValueError("it takes true or false")
    return bool(value)


def _text(sql_type: object, value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal):
        raise ValueError("it takes text")
    if isinstance(sql_type, types.Enum) and value not in sql_type.enums:
        raise ValueError(f"it takes one of {', '.join(sql_type.enums)}")
    return str(value).encode().decode()  # raises on half a surrogate pair


def _date(sql_type: object, value: object) -> date | str:
    if not ISO_DATE.fullmatch(str(value)):
        raise ValueError("it takes a date as YYYY-MM-DD")
    day = date.fromisoformat(str(value))
    return str(value) if isinstance(sql_type, Declared) else day


def _time(sql_type: Any, value: object) -> datetime | str:
    if not ISO_DATE.match(str(value)):
        raise ValueError("it takes a time as YYYY-MM-DD HH:MM:SS")
    moment = datetime.fromisoformat(str(value))
    if isinstance(sql_type, Declared):
        return str(value)
    moment = moment.astimezone(UTC) if moment.tzinfo else moment
    return moment.replace(tzinfo=UTC if sql_type.timezone else None)


def _any(sql_type: Declared, value: object) -> object:
    if isinstance(value, str) and "BLOB" in sql_type.name.upper():
        raise ValueError("binary values cannot be written")
    if isinstance(value, dict | list):
        return _text(None, compact(_without_decimals(value)))
    return _text(None, value) if isinstance(value, str) else value if isinstance(value, int) else _decimal(value)


def _other(sql_type: types.TypeEngine[Any], value: object) -> object:
    if isinstance(sql_type, types.Uuid):
        return UUID(str(value)) if sql_type.as_uuid else str(UUID(str(value)))
    if isinstance(sql_type, types.Time):
        return time.fromisoformat(str(value))
    if isinstance(sql_type, types.LargeBinary | types.PickleType):
        raise ValueError("binary values cannot be written")
    if isinstance(sql_type, types.TypeDecorator) and (kind := kind_of(sql_type.impl_instance)) is Kind.TIME:
        return datetime.fromisoformat(str(value))  # such decorators look after the time zone
    if isinstance(sql_type, types.TypeDecorator) and kind is Kind.DATE:
        return _date(None, value)
    return _without_decimals(value)


def _without_decimals(value: object) -> object:
    return json.loads(json.dumps(value, default=float))


_CONVERTERS: dict[Kind, Callable[[Any, object], object]] = {
    Kind.LOGICAL: _logical,
    Kind.INTEGER: _integer,
    Kind.DOUBLE: _double,
    Kind.TEXT: _text,
    Kind.DATE: _date,
    Kind.TIME: _time,
    Kind.ANY: _any,
    Kind.OTHER: _other,
}
