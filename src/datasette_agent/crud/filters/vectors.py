"""Lists of values: c(), ranges and seq()."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..errors import CrudError
from ..kinds import Kind
from .casts import unify
from .functions import function
from .value import Value, whole

LONGEST_VECTOR = 2_000


@dataclass(frozen=True)
class Vector:
    """A range stays a range, so that %in% can test a wide one without listing it."""

    content: Sequence[Value] | range

    @property
    def items(self) -> Sequence[Value]:
        if len(self.content) > LONGEST_VECTOR:
            raise CrudError(f"A list holds at most {LONGEST_VECTOR:,} values. Use between() for a range.")
        return [Value(Kind.INTEGER, n) for n in self.content] if isinstance(self.content, range) else self.content


def items_of(value: object) -> Sequence[Value]:
    if isinstance(value, Vector):
        return value.items
    if value is not None and not isinstance(value, Value):
        raise CrudError("A list can hold only plain values.")
    return [] if value is None else [value]


@function("c(...)", special="...")
def _combine(parts: list[object]) -> Vector | Value:
    items: list[Value] = []
    for part in parts:
        items = list(Vector([*items, *items_of(part)]).items)
    if any(item.table is not None for item in items):
        raise CrudError("In R, c() joins whole columns, not the values of one row. Write x == 'a' | y == 'a'.")
    return items[0] if len(items) == 1 else Vector(unify(items))


@function(":(from, to)")
def _range(start: Value, stop: Value) -> Vector:
    first, last = whole(start, "The start of a range"), whole(stop, "The end of a range")
    step = 1 if first <= last else -1
    return Vector(range(first, last + step, step))


@function("seq(from, to, by = NULL)")
def _sequence(start: Value, stop: Value, by: Value | None) -> Vector:
    if by is None:
        return _range(start, stop)
    first, last, step = whole(start, "from"), whole(stop, "to"), whole(by, "by")
    if step == 0 or (last - first) * step < 0:
        raise CrudError("by must lead from `from` to `to`.")
    numbers = Vector(range(first, last + (1 if step > 0 else -1), step))
    return Vector([replace(number, kind=by.kind) for number in numbers.items])
