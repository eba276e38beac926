"""After a crash, learn from the database itself whether a prepared change was committed. It is never run again."""

import hashlib
import sqlite3
from dataclasses import replace

from ..schema import read_one_table, schema_version
from .ddl import definitions
from .images import load, unpack
from .ledger import Change, Ledger
from .shape import Shape
from .statements import OUR_PREFIX
from .steps import RowsStep, TableImages


def schema_mark(connection: sqlite3.Connection) -> tuple[int, str]:
    text = repr(definitions(connection)).encode(errors="replace")
    return schema_version(connection), hashlib.blake2b(text, digest_size=16).hexdigest()


def settle(connection: sqlite3.Connection, ledger: Ledger, database: str) -> list[Change]:
    """Returns those that turn out to be applied. Hold the write lock: then no change can still be under way."""
    applied = []
    for change in ledger.unsettled(database):
        verdicts = _verdicts(connection, ledger, change) if change.status == "prepared" else {False}
        if verdicts == {False}:
            ledger.discard(change.id)
        else:
            ledger.save(change := replace(change, status="applied" if verdicts == {True} else "unknown"))
            applied += [change] if change.status == "applied" else []
    return applied


def _verdicts(connection: sqlite3.Connection, ledger: Ledger, change: Change) -> set[bool]:
    """True for each sign that it was committed, False for each that it was not."""
    before, after = change.schema_marks
    if before != after:
        now = schema_mark(connection)
        exact = {verdict for verdict, mark in ((False, before), (True, after)) if now == mark}
        return exact or {verdict for verdict, mark in ((False, before), (True, after)) if now[1] == mark[1]}
    tables = [kept for step in change.steps if isinstance(step, RowsStep) for kept in step.tables]
    return {
        verdict for kept in tables for verdict in _compare(connection, kept, next(ledger.parts(change.id, kept.images)))
    }


def _compare(connection: sqlite3.Connection, kept: TableImages, part: bytes) -> set[bool]:
    table = read_one_table(connection, kept.table)
    if not table or [column.name for column in table.columns] != kept.columns:
        return set()
    shape, name = Shape.of(connection, table), f"{OUR_PREFIX}evidence"
    connection.execute(shape.temporary_table(name, "ba"))
    load(connection, name, images := unpack(part))
    joined = f"{name} as u left join {shape.name} as t on {shape.has_key('t', shape.ours('u'))}"
    current = connection.execute(f"select {shape.state('t')} from {joined} order by u.rowid").fetchall()
    connection.execute(f"drop table temp.{name}")
    return {
        verdict
        for image, row in zip(images, current, strict=True)
        for verdict, half in ((False, shape.before), (True, shape.after))
        if repr(list(row)) == repr(image[half])
    }
