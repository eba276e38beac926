"""What the rest of the code assumes of storage, on both databases."""

import asyncio
import random
import subprocess
import sys
import threading
import time

import pytest

from datasette_agent.runtime import log as log_module
from datasette_agent.runtime.events import TurnEnded
from datasette_agent.runtime.log import Conflict, LeaseLost, Log
from datasette_agent.storage import SqliteStorage, StorageError, Unreachable, session
from datasette_agent.storage.postgres import PostgresStorage

TABLE = "create table t (k text primary key, -- isn't: it?\n n integer, x real, b blob)"


@pytest.fixture
async def connect(tmp_path):
    """Storage as one more process would have it."""
    made = []

    def make(url):
        made.append(PostgresStorage(url) if url else SqliteStorage(tmp_path / "state.db"))
        return made[-1]

    yield make
    for storage in made:
        await storage.close()


@pytest.fixture
def process(connect, state, state_url):
    return lambda: connect(state_url)


def run(sql, *values):
    return lambda connection: connection.execute(sql, values).fetchall()


async def test_values_come_back_as_they_went_and_in_byte_order(process):
    storage, chance = process(), random.Random(1)
    keys = {"".join(chance.choices("aZ~0 1\0\ufdd0%?:'\\é😀", k=chance.randrange(6))) for _ in range(300)}
    rows = [(key, chance.randrange(2**63), 1.8e9 + chance.random(), chance.randbytes(9)) for key in keys]
    await storage.write(run(TABLE))
    await storage.write(lambda connection: connection.executemany("insert into t values (?, ?, ?, ?)", rows))
    found = await storage.read(run("select * from t order by k"))
    assert sorted(found) == sorted(rows)
    plain = [key for key, *_ in found if "\0" not in key]
    assert plain == sorted(plain)
    sql = "select '100% ?:a', sum(length(b)), :b is null from t where k = :a"
    assert await storage.read(lambda db: db.execute(sql, {"a": rows[0][0], "b": None}).fetchone()) == ("100% ?:a", 9, 1)


@pytest.mark.parametrize("subjects", [[None], ["n"], [None, "n"]])
async def test_processes_that_start_together_migrate_once_and_take_turns(process, subjects):
    def count_up(connection):
        connection.execute("create table if not exists counter (n integer)")
        (last,) = connection.execute("select coalesce(max(n), 0) from counter").fetchone()
        time.sleep(0.002)
        connection.execute("insert into counter values (?)", [last + 1])
        return last

    storages = [process() for _ in range(4)]
    writes = [storages[n % 4].write(count_up, about=subjects[n // 4 % len(subjects)]) for n in range(40)]
    assert sorted(await asyncio.gather(*writes)) == list(range(40))
    assert len(set(await asyncio.gather(*(storage.secret("key") for storage in storages)))) == 1


async def test_a_write_that_fails_leaves_nothing(process):
    def twice(connection):
        for _ in range(2):
            connection.execute("insert into t (k) values ('a')")

    await (storage := process()).write(run(TABLE))
    with pytest.raises(StorageError):
        await storage.write(twice)
    assert await storage.read(run("select count(*) from t")) == [(0,)]


async def test_of_simultaneous_appends_one_counts(process):
    logs = [Log(process()) for _ in range(4)]
    record = await logs[0].create("ana")
    appends = [log.append(record.id, 0, [TurnEnded("stopped")], leased=False) for log in logs]
    outcomes = await asyncio.gather(*appends, return_exceptions=True)
    assert sum(isinstance(outcome, Conflict) for outcome in outcomes) == 3


async def test_a_lease_once_lost_stays_lost(process, monkeypatch):
    paused, other = Log(process()), Log(process())
    conversation = (await paused.create("ana")).id
    monkeypatch.setattr(log_module, "LEASE_SECONDS", -1)
    assert await paused.claim(conversation, [])
    assert await other.due([], only_runs=False) == [conversation]
    monkeypatch.setattr(log_module, "LEASE_SECONDS", 60)
    assert await other.claim(conversation, []) and not await paused.claim(conversation, [])
    await other.release(conversation, 0, None)
    assert not await paused.renew(conversation)
    with pytest.raises(LeaseLost):
        await paused.append(conversation, 0, [TurnEnded("stopped")], leased=True)


async def test_a_machine_whose_clock_is_ahead_takes_no_lease(connect, postgres_url, monkeypatch):
    holder, hasty = Log(connect(postgres_url)), Log(connect(postgres_url))
    conversation = (await holder.create("ana")).id
    await holder.claim(conversation, [])
    ahead = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: ahead)
    assert not await hasty.claim(conversation, []) and not await hasty.due([], only_runs=False)


async def test_a_commit_whose_answer_is_lost_counts_once(connect, cable):
    await (storage := connect(cable.url)).write(run("create table t (n integer)"))
    cable.loses_answer_to = b"insert into t"
    assert await storage.write(lambda db: db.execute("insert into t values (1)").rowcount) == 1
    assert not cable.loses_answer_to and await storage.read(run("select * from t")) == [(1,)]


@pytest.mark.parametrize("fault", ["cut", "frozen"])
async def test_everyone_waiting_hears_of_an_outage_and_service_returns(connect, cable, monkeypatch, fault):
    storage = connect(f"{cable.url}?connect_timeout=2")
    await storage.write(run(TABLE))
    with monkeypatch.context() as patch:
        patch.setattr(session, "ANSWER_SECONDS", 0.3)
        cable.mode = fault
        async with asyncio.timeout(20):  # one timeout for each would take a minute
            errors = await asyncio.gather(*(storage.read(run("select 1")) for _ in range(200)), return_exceptions=True)
    assert {type(error) for error in errors} == {Unreachable}
    cable.mode = "whole"
    assert await storage.read(run("select count(*) from t")) == [(0,)]


async def test_a_process_that_is_paused_in_a_transaction_loses_its_locks(connect, postgres_url):
    paused, other, has_begun, may_go_on = (
        connect(postgres_url),
        connect(postgres_url),
        *(threading.Event() for _ in "ab"),
    )

    def count_up(connection):
        (count,) = connection.execute("select count(*) from t").fetchone()
        has_begun.set()
        may_go_on.wait(30)
        connection.execute("insert into t (k, n) values ('paused', ?)", [count])

    await other.write(run(TABLE))
    pausing = asyncio.create_task(paused.write(count_up))
    await asyncio.to_thread(has_begun.wait)
    await other.write(run("insert into t (k, n) values ('other', 0)"))
    may_go_on.set()
    await pausing
    assert await other.read(run("select k, n from t order by k")) == [("other", 0), ("paused", 1)]


def test_one_machine_needs_no_postgres_extra_and_state_url_names_it(shop_file):
    without = "import sys; sys.modules.update(psycopg=None, procrastinate=None); from datasette.cli import cli; cli()"
    command = [sys.executable, "-c", without, "agent", "chat", shop_file, "-p", "/sql select 6 * 7"]
    assert "42" in subprocess.run(command, capture_output=True, text=True).stdout
    command += ["-s", "plugins.datasette-agent.state_url", "postgresql:///state"]
    [line] = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert "install datasette-agent[postgres]" in line
