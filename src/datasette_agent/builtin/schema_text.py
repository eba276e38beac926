"""Tables and what they hold, in as few characters as a model can read with certainty."""

import functools
from dataclasses import dataclass
from typing import Any

from ..common import per_instance
from ..data.access import Visible
from ..data.catalog import TableFacts
from ..data.descriptions import Descriptions
from ..data.ranking import Texts
from ..data.scan import Value
from ..data.schema import Column, Table
from ..data.sqltext import as_written, literal
from ..data.value_index import Match
from ..data.words import name_stems

LONGEST_DESCRIPTION = 400
WIDEST_TABLE = 150
CATEGORY_VALUES, CATEGORY_CHARACTERS = 25, 350
TERSE_CHARACTERS = 100
LONGEST_SAMPLE = 32
LONGEST_FACTS = 1_500


@dataclass(frozen=True)
class Remarks:
    """What people have written about one database: (table, column, text), with "" for a level that does not apply."""

    items: tuple[tuple[str, str, str], ...] = ()

    @functools.cached_property
    def _by_subject(self) -> dict[tuple[str, str], str]:
        return {(table, column): text for table, column, text in self.items}

    def about(self, table: str = "", column: str = "") -> str:
        return self._by_subject.get((table.lower(), column.lower()), "")

    def texts(self, seen: Visible) -> Texts:
        names = {table.name.lower(): table.name for table in seen.listed}
        return tuple((names[table], text) for table, _, text in self.items if table in names)


NO_REMARKS = Remarks()


def remarks_by_database(descriptions: Descriptions, instructions: dict[tuple[str, Any], str]) -> dict[str, Remarks]:
    merged = {subject: text[:LONGEST_DESCRIPTION] for subject, text in descriptions.items()}
    for (database, table), text in instructions.items():
        subject = (database, table or "", "")
        merged[subject] = f"{merged.get(subject, '')} Instructions: {text}".strip()
    grouped: dict[str, list[tuple[str, str, str]]] = {}
    for (database, table, column), text in merged.items():
        grouped.setdefault(database, []).append((table, column, text))
    return {database: Remarks(tuple(items)) for database, items in grouped.items()}


def _column(table: Table, column: Column, remarks: Remarks, with_types: bool) -> str:
    words = [as_written(column.name), column.type.partition("(")[0].strip().lower() * with_types]
    words += ["pk"] * (column.name in table.primary_key) + ["generated"] * column.generated
    for key in table.foreign_keys:
        for target in (to for source, to in zip(key.columns, key.to, strict=False) if source == column.name):
            words.append(f"-> {as_written(key.table)}.{as_written(target)}{' (inferred)' * key.inferred}")
    if remark := remarks.about(table.name, column.name):
        words.append(f"/* {remark} */")
    return " ".join(filter(None, words))


def table_line(table: Table, remarks: Remarks, words: frozenset[str] = frozenset(), with_types: bool = True) -> str:
    """`words` choose which columns of a very wide table are shown."""
    return _table_line(table, remarks, words if len(table.columns) > WIDEST_TABLE else frozenset(), with_types)


@per_instance
def _table_line(table: Table, remarks: Remarks, words: frozenset[str], with_types: bool) -> str:
    columns = list(table.columns)
    if len(columns) > WIDEST_TABLE:
        keys = table.key_columns
        best = sorted(columns, key=lambda c: (c.name not in keys, -len(words.intersection(name_stems(c.name)))))
        columns = [column for column in columns if column in best[:WIDEST_TABLE]]
    parts = [_column(table, column, remarks, with_types) for column in columns]
    if rest := len(table.columns) - len(columns):
        parts.append(f"and {rest} more columns: use describe_table")
    kind = {"view": "view ", "virtual": "full-text table " if "fts" in table.sql.lower() else "virtual table "}
    remark = remarks.about(table.name)
    return f"{kind.get(table.kind, '')}{as_written(table.name)}({', '.join(parts)})" + (f" -- {remark}" * bool(remark))


def _value(value: Value) -> str:
    return literal(value).replace("\n", "\\n") if isinstance(value, str) else repr(value)


def _held(name: str, table: TableFacts, terse: bool) -> str:
    facts, rows = table.columns[name], table.rows
    texts = [value for value in facts.values if isinstance(value, str)]
    # Where nearly every row has a value of its own, the column is no category.
    is_short_list = len(texts) == len(facts.values) and rows <= 30 and not terse
    is_category = facts.complete and (len(facts.values) < rows * 0.7 or is_short_list)
    # A table that was too large to read to its end may have values that were not seen.
    is_partly_read = not table.counted and len(texts) == len(facts.values)
    if (is_category or is_partly_read) and len(facts.values) <= CATEGORY_VALUES:
        listed = ", ".join(map(_value, sorted(facts.values, key=lambda value: (isinstance(value, str), value))))
        if len(listed) <= (TERSE_CHARACTERS if terse else CATEGORY_CHARACTERS):
            return f"{as_written(name)} {'is one of' if facts.complete else 'includes'} {listed}"
    is_time = any(word in name_stems(name) for word in ("date", "time", "timestamp", "at", "day", "month", "period"))
    if terse and not is_time:
        return ""
    samples = [value for value in (texts or facts.values * is_time) if 0 < len(str(value)) <= LONGEST_SAMPLE]
    return f"{as_written(name)} e.g. {', '.join(map(_value, samples[: 3 if is_category else 1]))}" if samples else ""


def facts_line(table: Table, facts: TableFacts, words: frozenset[str] | None = None) -> str:
    """With a question's `words`, the columns that they do not name give only short categories and the form of dates."""
    return per_instance(_facts_line)(facts, table, None) if words is None else _facts_line(facts, table, words)


def _facts_line(facts: TableFacts, table: Table, words: frozenset[str] | None) -> str:
    rough = int(float(f"{facts.rows:.2g}"))  # so that the line stays the same as a table grows
    parts = [f"{as_written(table.name)}: {'about ' if rough or not facts.counted else ''}{rough} rows"]
    room = LONGEST_FACTS
    for name in (column.name for column in table.columns if column.name in facts.columns):
        terse = words is not None and words.isdisjoint(set(name_stems(name)) - set(name_stems(table.name)))
        if (text := _held(name, facts, terse)) and (room := room - len(text)) > 0:
            parts.append(text)
    return "; ".join(parts)


def match_line(matches: list[Match]) -> str:
    """For matches in one column."""
    _, table, column = matches[0].place
    return f"{as_written(table)}.{as_written(column)} includes {', '.join(_value(match.value) for match in matches)}"
