"""From a parsed filter to a condition on one table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from sqlalchemy import Column, ColumnElement, Table

from ...common import did_you_mean
from ..errors import CrudError
from ..kinds import Kind
from .aggregates import row_count
from .columns import column_value
from .conditions import Formula, all_of, any_of
from .functions import REST, Function, function, look_up
from .sql import Fragment, Spelling
from .syntax import Call, Name, Node, Number, String, operator, parse
from .value import FALSE, NA, TRUE, Value, constant
from .vectors import Vector

MOST_STEPS = 20_000  # lists and if_any() multiply the work that a short filter asks for
_LISTED_NAMES = 60

_RESERVED = {
    "TRUE": TRUE,
    "FALSE": FALSE,
    "NA": NA,
    "NULL": None,
    "Inf": constant(math.inf),
    "NA_integer_": Value(Kind.INTEGER),
    "NA_real_": Value(Kind.DOUBLE),
    "NA_character_": Value(Kind.TEXT),
    "NaN": Value(Kind.DOUBLE, maybe_nan=True),
}
_UNLESS_COLUMNS = {"T": TRUE, "F": FALSE, "pi": constant(math.pi)}
Columns = Mapping[str, Column[Any]]

function("if_any(.cols, .fns)")(any_of)
function("if_all(.cols, .fns)")(all_of)


@dataclass(frozen=True)
class Condition:
    sql: Fragment
    varies_by_row: bool
    can_use_index: bool


def find_column(columns: Columns, name: object, hint: str = "") -> Column[Any]:
    if isinstance(name, str) and name in columns:
        return columns[name]
    listed = ", ".join(list(columns)[:_LISTED_NAMES]) + (", …" if len(columns) > _LISTED_NAMES else "")
    raise CrudError(f"Unknown column {str(name)[:100]}.{did_you_mean(str(name), columns) or hint} Columns: {listed}.")


def _number(text: str) -> Value:
    digits = text.removesuffix("L")
    written = Decimal(int(digits[:300], 16) if "x" in digits.lower() else digits)
    # Whole numbers stay exact past 2^53, where R would round them and pick a neighbouring row.
    is_whole = written < 2**63 and written == int(written)
    kind = Kind.INTEGER if is_whole and digits != text else Kind.DOUBLE
    return Value(kind, int(written) if is_whole else float(written), digits=written)


class _Translator:
    def __init__(self, table: Table, columns: Columns) -> None:
        self.table, self.columns = table, columns
        self.current: Value | None = None  # .x inside if_any() and if_all()
        self.steps = 0

    def value(self, node: Node) -> Any:
        self._spend(1)
        match node:
            case Number(text):
                return _number(text)
            case String(text):
                return constant(text)
            case Name():
                return self._name(node)
            case Call("~", ((_, left), (_, right))):
                return Formula(self.value(left), self.value(right))
        return self._call(node)

    def _spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MOST_STEPS:
            raise CrudError("The filter is too large once its lists are written out. Simplify it.")

    def _name(self, name: Name) -> Value | None:
        if not name.only_column:
            if name.text in _RESERVED:
                return _RESERVED[name.text]
            if name.text in (".x", ".") and self.current:
                return self.current
            if name.text in _UNLESS_COLUMNS and name.text not in self.columns:
                return _UNLESS_COLUMNS[name.text]
        return column_value(find_column(self.columns, name.text, " Text needs quotes."))

    def _call(self, call: Call) -> Any:
        called = look_up(call.function)
        nodes = called.match(call.arguments)
        if called.build is row_count:
            return row_count(self.table)
        if ".cols" in nodes:
            return called.build(self._across(*nodes.values()))
        arguments = {
            name: [self.value(item) for item in node] if isinstance(node, list) else self.value(node)
            for name, node in nodes.items()
        }
        result = self._build(called, arguments)
        if isinstance(result, Vector) and not isinstance(result.content, range):
            self._spend(len(result.content))
        return result

    def _build(self, called: Function, arguments: dict[str, Any]) -> Any:
        lists = [name for name, value in arguments.items() if isinstance(value, Vector)]
        constants = all(value is None or getattr(value, "is_constant", False) for value in _without(arguments, lists))
        if len(lists) == 1 and constants and (lists[0] not in called.special or called.name in "+-"):
            items = [self._build(called, arguments | {lists[0]: item}) for item in arguments[lists[0]].items]
            if all(isinstance(item, Value) for item in items):
                return Vector(items)
        for name, value in arguments.items():
            optional = value is None and called.parameters[name] == "NULL"
            items = value if name == REST else [value]
            if name not in called.special and not optional and not all(isinstance(item, Value) for item in items):
                raise CrudError(f"{called.name} takes single values here. To test against several, use %in% c(...).")
        return called.build(*arguments.values())

    def _across(self, chosen: object, test: object) -> list[Value]:
        match chosen:
            case Call("everything", ()):
                names: list[Node] = [Name(name, only_column=True) for name in self.columns]
            case Call("c", arguments):
                names = [node for _, node in arguments]
            case _:
                names = [chosen] if isinstance(chosen, Name) else []
        match test:
            case Name(name):
                body: Node | None = operator(name, Name(".x"))
            case Call("~", ((_, body),)):
                pass
            case _:
                body = None
        if not names or body is None or not all(isinstance(name, Name | String) for name in names):
            raise CrudError("Name the columns and the test, as in if_any(c(a, b), is.na) or if_all(c(a, b), ~ .x > 0).")
        outer, results = self.current, []
        for column in (name.text for name in names if isinstance(name, Name | String)):
            self.current = column_value(find_column(self.columns, column))
            results.append(self.condition(body))
        self.current = outer
        return results

    def condition(self, node: Node) -> Value:
        value = self.value(node)
        if not isinstance(value, Value) or value.kind is not Kind.LOGICAL:
            example = f"{node.text} == 1" if isinstance(node, Name) else "age > 30, with no quotes around it"
            raise CrudError(f"A filter must be a condition that is TRUE or FALSE, such as {example}.")
        return value


def _without(arguments: dict[str, Any], names: list[str]) -> list[Any]:
    return [value for name, value in arguments.items() if name not in names]


def translate(text: str, table: Table, columns: Columns) -> Condition | None:
    """None if the filter is empty."""
    if not (arguments := parse(text)):
        return None
    if named := next((name for name, _ in arguments if name), None):
        raise CrudError(f"{named} = … names an argument. To compare, write {named} == ….")
    translator = _Translator(table, columns)
    whole = all_of([translator.condition(node) for _, node in arguments])
    parts = [whole.sql] if whole.narrowing is None else [whole.narrowing, whole.sql]
    return Condition(Fragment(Spelling("$*", separator=" AND "), *parts), whole.table is not None, len(parts) > 1)


def ordering(text: str, columns: Columns) -> list[ColumnElement[Any]]:
    """The arguments of arrange(), as far as they are columns. Missing values come last."""
    terms: list[ColumnElement[Any]] = []
    for _, node in [(None, Name(text))] if text in columns else parse(text):
        match node:
            case Name(name) | String(name):
                direction = "ASC"
            case Call("desc" | "-", ((None, Name(name)),)):
                direction = "DESC"
            case _:
                raise CrudError("Write an order as columns, such as desc(age), name.")
        standard = f"$0 {direction} NULLS LAST"
        spelling = Spelling(f"CASE WHEN $0 IS NULL THEN 1 ELSE 0 END, $0 {direction}", standard, standard)
        terms.append(Fragment(spelling, find_column(columns, name)))
    return terms
