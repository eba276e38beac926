"""What a column holds, in R's terms."""

import enum
from typing import Any

from sqlalchemy import types


class Kind(enum.Enum):
    LOGICAL = "logical"
    INTEGER = "integer"
    DOUBLE = "number"
    TEXT = "text"
    DATE = "date"  # in a filter, days since 1970
    TIME = "datetime"  # in a filter, seconds since 1970 in UTC
    ANY = "any"  # a SQLite column whose declared type says nothing
    OTHER = "other"


NUMBERS = (Kind.LOGICAL, Kind.INTEGER, Kind.DOUBLE)
MOMENTS = (Kind.DATE, Kind.TIME)

# The first part found in a declared type decides. From INT to DOUB this is SQLite's own rule of affinity.
_DECLARED = {
    Kind.INTEGER: ("INT",),
    Kind.TEXT: ("CHAR", "CLOB", "TEXT"),
    Kind.DOUBLE: ("REAL", "FLOA", "DOUB", "DECIMAL", "NUMERIC"),
    Kind.LOGICAL: ("BOOL",),
    Kind.TIME: ("DATETIME", "TIMESTAMP"),
    Kind.DATE: ("DATE",),
}
_TYPES: dict[Kind, tuple[type, ...]] = {
    Kind.LOGICAL: (types.Boolean,),
    Kind.INTEGER: (types.Integer,),
    Kind.DOUBLE: (types.Numeric, types.Float),
    Kind.TEXT: (types.String,),
    Kind.TIME: (types.DateTime,),
    Kind.DATE: (types.Date,),
}


class Declared(types.UserDefinedType[Any]):
    """A SQLite column's declared type. Values pass both ways as they are stored, whatever they are."""

    cache_ok = True

    def __init__(self, name: str) -> None:
        self.name = name


def plain_type(sql_type: types.TypeEngine[Any]) -> types.TypeEngine[Any]:
    """The type behind a decorator, unless the decorator changes values on their way to the database."""
    while isinstance(sql_type, types.TypeDecorator):
        hooks = ("process_bind_param", "bind_processor", "bind_expression")
        if any(getattr(type(sql_type), hook) is not getattr(types.TypeDecorator, hook) for hook in hooks):
            break
        sql_type = sql_type.impl_instance
    return sql_type


def kind_of(sql_type: types.TypeEngine[Any]) -> Kind:
    sql_type = plain_type(sql_type)
    if isinstance(sql_type, Declared):
        name = sql_type.name.upper()
        return next((kind for kind, parts in _DECLARED.items() if any(part in name for part in parts)), Kind.ANY)
    return next((kind for kind, classes in _TYPES.items() if isinstance(sql_type, classes)), Kind.OTHER)


def is_decimal(sql_type: types.TypeEngine[Any]) -> bool:
    sql_type = plain_type(sql_type)
    return isinstance(sql_type, types.Numeric) and not isinstance(sql_type, types.Float)
