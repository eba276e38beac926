"""Previews and undos against a full before-and-after difference. Set SEEDS to try more."""

import os
import random
import sqlite3
from collections import Counter
from contextlib import closing, suppress

import pytest
from datasette.database import Database
from support.random_databases import TABLES, random_batch, random_schema

from datasette_agent.data.changes import path
from datasette_agent.data.changes.history import plan_undo
from datasette_agent.data.changes.plans import Batch
from datasette_agent.data.changes.statements import Statement
from datasette_agent.data.errors import DataError

SEEDS = int(os.environ.get("SEEDS", "100"))
ROOT = {"id": "root"}


def connect(file, keys):
    connection = sqlite3.connect(file, isolation_level=None)
    connection.executescript(f"pragma synchronous = off; pragma foreign_keys = {keys}")
    connection.text_factory = bytes
    return connection


def contents(connection):
    """Every row by its key, as exact text."""
    found = {}
    for name, sql in connection.execute("select name, sql from sqlite_master where type = 'table'").fetchall():
        if (name := name.decode()) != "sqlite_sequence":
            key = "rowid" if b"without rowid" not in sql else "id, a" if b"(id, a)" in sql else "id"
            rows = connection.execute(f"select {key}, * from {name}")
            found[name] = {row[: key.count(",") + 1]: repr(row) for row in rows}
    return found


def schema(connection):
    rows = connection.execute("select sql from sqlite_master where name not glob 'sqlite_*'")
    return sorted(sql.replace(b'"', b"").replace(b"`", b"") for (sql,) in rows)


def difference(before, after):
    return {
        name: counts
        for name, old in before.items()
        for new in [after[name]]
        if any(
            counts := (len(new.keys() - old), sum(old[k] != new[k] for k in old.keys() & new), len(old.keys() - new))
        )
    }


def shown(effect):
    return {part.table: (part.added, part.changed, part.removed) for part in effect.rows}


@pytest.mark.parametrize("with_triggers", [False, True])
@pytest.mark.parametrize("with_ddl", [False, True])
async def test_preview_is_the_true_difference_and_undo_restores(make_site, plugin, tmp_path, with_triggers, with_ddl):
    def prepare_connection(conn, database):
        conn.executescript(f"pragma synchronous = off; pragma foreign_keys = {database.endswith('1')}")

    plugin(prepare_connection)
    datasette, outcomes = (await make_site()).datasette, Counter()
    datasette.root_enabled = True

    async def change(name, plan):
        effect = await path.preview(datasette, ROOT, name, plan)
        return effect, await path.apply(datasette, ROOT, name, plan, effect.digest, path.Origin(None, None))

    for seed in range(SEEDS):
        chance, keys = random.Random(seed), seed % 2
        name, file = f"d{seed}_{keys}", tmp_path / f"{seed}.db"
        with closing(connect(file, keys)) as outside, closing(connect(":memory:", keys)) as twin:
            for statement in random_schema(chance, with_triggers):
                with suppress(sqlite3.Error):
                    outside.execute(statement)
            outside.backup(twin)
            for table in TABLES:  # any trigger changes the order in which an UPDATE visits rows
                twin.execute(f"create temp trigger on_{table} before update on {table} begin select 1; end")
            datasette.add_database(Database(datasette, file), name)
            batch, before, schema_before = random_batch(chance, with_ddl), contents(outside), schema(outside)
            try:
                twin.executescript(f"begin; {';'.join(batch)}; commit")
            except sqlite3.Error:
                with pytest.raises(DataError):
                    await change(name, Batch([Statement(sql) for sql in batch]))
                assert contents(outside) == before, seed
                outcomes["failed"] += 1
            else:
                effect, applied = await change(name, Batch([Statement(sql) for sql in batch]))
                after = contents(outside)
                assert (after, schema(outside)) == (contents(twin), schema(twin)), seed
                assert with_ddl or shown(effect) == difference(before, after), seed
                try:
                    undo, undone = await change(*await plan_undo(datasette, ROOT, applied.id, None))
                except DataError as error:  # a trigger that fires again may break a constraint
                    assert with_triggers and contents(outside) == after, (seed, error)
                    outcomes["refused"] += 1
                else:
                    assert with_ddl or shown(undo) == difference(after, contents(outside)), seed
                    assert schema(outside) == schema_before, seed
                    assert with_triggers or contents(outside) == before, seed
                    if not with_triggers and not keys:  # SQLite can leave orphans, which a redo would refuse to
                        await change(*await plan_undo(datasette, ROOT, undone.id, None))
                        assert (contents(outside), schema(outside)) == (after, schema(twin)), seed
                    outcomes["undone"] += not effect.is_empty
            datasette.remove_database(name)
    assert outcomes["undone"] > SEEDS / 5 > outcomes["refused"], outcomes
