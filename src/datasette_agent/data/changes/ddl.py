"""Run a statement that changes the schema, and work out its reverse."""

import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest

from ...common import Json
from ...internals.datasette import Operation
from ..sqltext import as_written, literal, mentioned, plain_words, quote, tokens, unquote
from .effect import RowEffect, SchemaEffect
from .recorder import DONE, Recorder
from .shape import Shape
from .steps import ColumnStep, RowsStep, SchemaStep, TableImages
from .tally import SAMPLES, sample_cell


@dataclass(frozen=True)
class Definition:
    type: str
    name: str
    table: str
    sql: str


def definitions(connection: sqlite3.Connection) -> list[Definition]:
    sql = "select type, name, tbl_name, sql from main.sqlite_master where name not glob 'sqlite_*' order by rowid"
    return [Definition(*row) for row in connection.execute(sql)]


def sequence_of(connection: sqlite3.Connection, table: str) -> list[str]:
    """Statements that put back a table's AUTOINCREMENT counter, which goes when the table is dropped."""
    if not connection.execute("select 1 from main.sqlite_master where name = 'sqlite_sequence'").fetchone():
        return []
    name = literal(table)
    return [
        sql
        for (last,) in connection.execute(f"select seq from main.sqlite_sequence where name = {name}").fetchall()
        for sql in (
            f"delete from sqlite_sequence where name = {name}",
            f"insert into sqlite_sequence values ({name}, {int(last)})",
        )
    ]


def main_operation(operations: list[Operation]) -> Operation | None:
    """None for a statement that IF EXISTS or IF NOT EXISTS turns into nothing."""
    schema = [
        o for o in operations if o.operation in ("create", "drop", "alter") and not o.target.startswith("sqlite_")
    ]
    return schema[0] if schema else None


def without_side_effects(operations: list[Operation]) -> list[Operation]:
    """What needs no permission of its own: a table's triggers go with it, and SQLite keeps its own books."""
    main = main_operation(operations)
    reads_anything = main and main.operation == "create"
    return [
        o
        for o in operations
        if not (main and main.operation == "drop" and o.target_type == "trigger" and o is not main)
        if not (f"{o.table}".startswith("sqlite_") and not (reads_anything and o.operation == "read"))
    ]


def run_ddl(
    recorder: Recorder, sql: str, parameters: Json, operations: list[Operation], undoing: SchemaStep | None = None
) -> Json:
    recorder.close_journals()
    if not (main := main_operation(operations)):
        return DONE
    before = definitions(recorder.connection)
    if main.operation == "alter":
        _alter(recorder, sql, recorder.shape(main.table), before, undoing)
    elif main.operation == "drop":
        _drop(recorder, sql, main, operations, before)
    else:
        _create(recorder, sql, parameters, before)
    return DONE


def _whole(recorder: Recorder, shape: Shape, *, is_new: bool = False) -> tuple[RowEffect, TableImages | None]:
    """Every row of a table, as removed or as added."""
    halves = [shape.state("t"), "0" + ", null" * len(shape.columns)][:: -1 if is_new else 1]
    [(count,)] = recorder.connection.execute(f"select count(*) from {shape.name}")
    is_skipped = recorder.tally.skips(count)
    sql = (
        f"select {', '.join([*shape.keys('t'), *halves])} from {shape.name} as t order by {', '.join(shape.keys('t'))}"
    )
    with closing(recorder.connection.execute(f"{sql} limit {SAMPLES if is_skipped else -1}")) as images:
        effect, kept = recorder.read(shape, images)
    counted = replace(effect, added=count) if is_new else replace(effect, removed=count, rows_before=count)
    return counted, kept if count else None


def _describe(recorder: Recorder, before: list[Definition]) -> tuple[list[Definition], list[Definition]]:
    """Note what has gone and what is new, and return both."""
    after = definitions(recorder.connection)
    gone, new = ([d for d in these if d not in known] for these, known in ((before, set(after)), (after, set(before))))
    # ALTER TABLE rewrites definitions in place, so they pair up in order.
    for old, now in zip_longest(gone, new):
        subject, texts = old or now, (old.sql if old else None, now.sql if now else None)
        recorder.effect.schema.append(SchemaEffect(subject.type, subject.name, subject.table, *texts))
    recorder.tally.note(gone, new)
    return gone, new


def _create(recorder: Recorder, sql: str, parameters: Json, before: list[Definition]) -> None:
    recorder.connection.execute(sql, parameters)
    for made in _describe(recorder, before)[1]:
        occupied = (made.name, "true") if made.type == "table" else None
        recorder.steps.append(SchemaStep([f"drop {made.type} {quote(made.name)}"], {made.name: made.sql}, occupied))
        if occupied:
            recorder.volatility.learn(sql, [])
            effect, kept = _whole(recorder, recorder.shape(made.name), is_new=True)
            if kept:
                recorder.add(effect)
                recorder.steps.append(RowsStep([kept]))


def _drop(recorder: Recorder, sql: str, main: Operation, operations: list[Operation], before: list[Definition]) -> None:
    start, restoring = len(recorder.steps), []
    if main.target_type == "table":
        with recorder.tally.pinned(known := recorder.fingerprints.get(main.table)):
            effect, kept = _whole(recorder, recorder.shape(main.table))
        if kept:
            recorder.add(replace(effect, is_dropped=True))
            recorder.steps.append(RowsStep([kept], imported=(effect.removed, known) if known else None))
        restoring = sequence_of(recorder.connection, main.table)
        recorder.watch(sql, operations, except_for=main.table)  # foreign keys may cascade
    recorder.connection.execute(sql)
    recorder.close_journals()
    gone = sorted(_describe(recorder, before)[0], key=lambda dropped: dropped.type != main.target_type)
    # An undo makes the table, then its rows, and only then the triggers, which must not fire for those rows.
    recorder.steps.insert(start, SchemaStep([dropped.sql for dropped in gone[1:]] + restoring))
    recorder.steps.append(SchemaStep([gone[0].sql], {gone[0].name: None}))


def _alter(recorder: Recorder, sql: str, old: Shape, before: list[Definition], undoing: SchemaStep | None) -> None:
    connection, words = recorder.connection, [token[0] for token in tokens(sql)]
    is_drop = "drop" in (word.lower() for word in words)
    kept = _whole(recorder, old)[1] if is_drop else None
    lost = _values_of(connection, old, words[-1]) if is_drop else (0, [])
    if undoing and words[-3:-1] == ["rename", "to"]:
        _rename_back(connection, sql, old.table.name, before, undoing)
    else:
        connection.execute(sql)
    gone, new = _describe(recorder, before)
    position = next((i for i, d in enumerate(gone) if (d.type, d.name) == ("table", old.table.name)), None)
    if position is None:
        return
    now = recorder.shape(new[position].name)
    altering, expected = f"alter table {quote(now.table.name)}", {now.table.name: now.table.sql}
    added, removed = ([c for c in a.table.columns if c.name not in b.columns] for a, b in ((now, old), (old, now)))
    if is_drop:
        index = len(recorder.effect.schema) - len(gone) + position
        details = {"dropped_column": removed[0].name, "lost_values": lost[0], "samples": lost[1]}
        recorder.effect.schema[index] = replace(recorder.effect.schema[index], **details)  # type: ignore[arg-type]
        rows = kept or TableImages(old.table.name, old.columns, 0)
        recorder.steps.append(ColumnStep(rows, removed[0].name, old.table.sql, now.table.sql))
    elif added and removed:
        recorder.follow_rename(removed[0].name, added[0].name)
        undo = f"{altering} rename column {quote(added[0].name)} to {as_written(removed[0].name)}"
        recorder.steps.append(SchemaStep([undo], dict(expected)))
    elif added:
        name, column = quote(added[0].name), added[0]
        filled = "false" if column.generated else f"{name} is not ({_as_expression(column.default)})"
        recorder.steps.append(SchemaStep([f"{altering} drop column {name}"], dict(expected), (now.table.name, filled)))
    elif now.table.name != old.table.name:
        # After create, copy, drop and rename, keys point to the new name that never pointed to the old one.
        pairs = [
            pair for pair in zip(before, definitions(connection), strict=True) if _refers_to(pair[0], now.table.name)
        ]
        expected |= {after.name: after.sql for _, after in pairs}
        undo = f"{altering} rename to {quote(old.table.name)}"
        followers = [d.name for d in new] if now.table.name.lower() in recorder.first_names else None
        texts = {d.name: d.sql for d, _ in pairs}
        recorder.steps.append(SchemaStep([undo], dict(expected), kept=texts, followers=followers))


def _refers_to(definition: Definition, table: str) -> bool:
    return definition.type == "table" and ("references", table.lower()) in pairwise(plain_words(definition.sql))


def _rename_back(
    connection: sqlite3.Connection, sql: str, table: str, before: list[Definition], step: SchemaStep
) -> None:
    """SQLite takes along all that names the table. What must stay behind gets its text back, in the documented way."""
    texts = [(text, "table", name) for name, text in step.kept.items()]
    if step.followers is not None:
        others = (d for d in before if d.name not in step.followers and d.table.lower() != table.lower())
        texts += [(d.sql, d.type, d.name) for d in others if mentioned(d.sql, [table])]
    connection.execute("pragma writable_schema = on")  # it also lets views name a table that is yet to come back
    try:
        connection.execute(sql)
        connection.executemany("update main.sqlite_master set sql = ? where type = ? and name = ?", texts)
    finally:
        connection.execute("pragma writable_schema = reset")


def _as_expression(default: str | None) -> str:
    """A name in a DEFAULT clause is text."""
    text = default or "null"
    is_name = text[0] in '"`[' or (text.isidentifier() and not re.fullmatch(r"(?i)null|true|false|current_\w+", text))
    return literal(unquote(text)) if is_name else text


def _values_of(connection: sqlite3.Connection, shape: Shape, written: str) -> tuple[int, list[object]]:
    column = quote(unquote(written))
    [(count,)] = connection.execute(f"select count({column}) from {shape.name}")
    first = f"select {column} from {shape.name} where {column} is not null limit 1000"
    samples = connection.execute(f"select distinct * from ({first}) limit 5")
    return count, [sample_cell(value) for (value,) in samples]
