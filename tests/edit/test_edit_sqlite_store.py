import asyncio
import random
import sqlite3
import struct
import zlib
from contextlib import closing
from datetime import datetime

import pytest

from datasette_agent.edit import Conflict, EditError, NotFound, SqliteVersionedStore, StoreError, str_replace


class PlainDatabase:
    """No more than the store's `Database` protocol, which holds the transaction itself."""

    def __init__(self):
        self.connection = sqlite3.connect(":memory:", isolation_level=None)
        self.connection.execute("pragma foreign_keys = on")

    async def execute_fn(self, fn):
        return fn(self.connection)

    async def execute_write_fn(self, fn):
        with self.connection:
            self.connection.execute("begin immediate")
            result = fn(self.connection)
            assert self.connection.in_transaction
            return result

    def size(self):
        return len(self.connection.serialize())


@pytest.fixture
def plain_db():
    database = PlainDatabase()
    with closing(database.connection):
        yield database


async def test_history_has_times_and_details(versioned):
    await versioned.create("one", ref="a", details={"author": "user"})
    await versioned.edit("a", lambda _: "two", details={"author": "agent"})
    await versioned.edit("a", lambda _: "three")
    history = await versioned.history("a")
    assert [(v.number, v.details) for v in history] == [(1, {"author": "user"}), (2, {"author": "agent"}), (3, {})]
    assert datetime.fromisoformat(history[0].created_at) < datetime.fromisoformat(history[2].created_at)
    for absent in (0, 4, 2**70):
        with pytest.raises(NotFound, match=f"version {absent}"):
            await versioned.read_version("a", absent)
    with pytest.raises(EditError, match="details"):
        await versioned.edit("a", str.upper, details={"note": "x" * 5_000})
    await versioned.delete("a")
    with pytest.raises(NotFound):
        await versioned.history("a")


async def test_one_write_wins_for_each_expected_version(versioned):
    await versioned.create("", ref="a")
    writes = (versioned.edit("a", lambda text: text + "x", expected_version=1) for _ in range(5))
    results = await asyncio.gather(*writes, return_exceptions=True)
    assert sum(isinstance(result, Conflict) for result in results) == 4
    assert (await versioned.read("a")).content == "x"


async def test_every_version_comes_back_exactly(plain_db):
    chance, store = random.Random(3), SqliteVersionedStore(plain_db)

    def noise(most):
        return "".join(chance.choices("aaab é🍐\r\n", k=chance.randint(0, most)))

    texts = [noise(20_000)]
    await store.create(texts[0], ref="a")
    for _ in range(400):
        text = texts[-1] if chance.random() > 0.02 else noise(chance.choice([0, 20_000]))
        for _ in range(chance.randint(0, 6)):
            start = chance.randint(0, len(text))
            text = text[:start] + noise(40) + text[start + chance.randint(0, 40) :]
        texts.append(text)
        await store.edit("a", lambda _: texts[-1])
    assert [(await store.read_version("a", n + 1)).content for n in range(len(texts))] == texts
    kinds = plain_db.connection.execute("select distinct kind from datasette_agent_edit_versions_compact")
    assert {kind for (kind,) in kinds} == {"whole", "zlib", "delta"}


@pytest.mark.parametrize("separator", ["\n", ""])
async def test_scattered_edits_are_stored_small(plain_db, separator):
    store = SqliteVersionedStore(plain_db)
    await store.create(separator.join(f"<item {n} of many>" for n in range(10_000)), ref="a")
    before = plain_db.size()
    for n in range(50):
        await store.edit("a", lambda text, n=n: str_replace(str_replace(text, f" {n} ", "!"), f" {9_000 + n} ", "?"))
    assert plain_db.size() - before < 20_000


async def test_format_1_opens(plain_db):
    plain_db.connection.executescript("""
        create table o_format (version integer primary key);
        create table o_index (id text primary key, metadata text not null);
        create table v_compact (object_id, version, created_at, details, kind, splices, data);
        insert into o_format values (1);
        insert into o_index values ('a', '{"kind": "sql"}');
    """)
    splices = struct.pack("<III", 6, 9, 1) + b"2" + struct.pack("<III", 0, 5, 0)
    rows = [(1, "zlib", 0, zlib.compress("café two".encode())), (2, "delta", 2, splices), (3, "whole", 0, b"new")]
    plain_db.connection.executemany("insert into v_compact values ('a', ?, '', '{}', ?, ?, ?)", rows)
    store = SqliteVersionedStore(plain_db, table="o", versions_table="v")
    assert [(await store.read_version("a", n)).content for n in (1, 2, 3)] == ["café two", " 2", "new"]
    assert (await store.read("a")).metadata == {"kind": "sql"}

    plain_db.connection.execute("insert into o_format values (2)")
    with pytest.raises(StoreError, match="newer datasette-agent"):
        await SqliteVersionedStore(plain_db, table="o", versions_table="v").read("a")


async def test_the_tables_of_datasette_agent_edit_are_imported_once(internal_db):
    await internal_db.execute_write_script("""
        create table notes (id text primary key, metadata text, current_version integer, created_at, updated_at);
        create table copies (object_id text, version integer, content text, created_at text);
        insert into notes values ('a', '{"k": 1}', 2, 'monday', 'tuesday'), ('b', '{}', 1, 'monday', 'monday');
        insert into copies values ('a', 2, 'the second text of a', 'tuesday'),
            ('a', 1, 'the first text of a', 'monday'), ('b', 1, '', 'monday');
    """)
    store = SqliteVersionedStore(internal_db, table="notes", versions_table="copies")
    assert [(v.number, v.created_at) for v in await store.history("a")] == [(1, "monday"), (2, "tuesday")]
    assert (await store.read_version("a", 1)).content == "the first text of a"
    edited = await store.edit("a", str.upper)
    assert (edited.content, edited.version, edited.metadata) == ("THE SECOND TEXT OF A", 3, {"k": 1})
    await store.delete("b")
    assert await SqliteVersionedStore(internal_db, table="notes", versions_table="copies").refs() == ["a"]
    assert (await internal_db.execute("select count(*) from copies")).single_value() == 3


async def test_creates_can_be_refused(plain_db):
    store = SqliteVersionedStore(plain_db, validate_metadata=lambda metadata: metadata["kind"])
    plain_db.connection.executescript(store.schema_sql)
    with pytest.raises(KeyError):
        await store.create("x", ref="a")
    await store.create("x", ref="a", metadata={"kind": "sql"})
    with pytest.raises(sqlite3.IntegrityError):
        await store.create("y", ref="a", metadata={"kind": "sql"})
