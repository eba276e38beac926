"""The server dies at each point of an apply. bench/kills.py does the same at random moments, many times."""

import sqlite3
from contextlib import closing, suppress

import httpx2
import pytest
from support import postgres

from datasette_agent.testing import Turn

CRASH = """
import os, pathlib
from datasette_agent.data.changes.ledger import Ledger

save = Ledger.save

def save_and_die(self, change):
    marker = pathlib.Path(__file__).with_name("crash-at")
    moment = marker.read_text() if marker.exists() else ""
    if moment != f"before {change.status}":
        save(self, change)
    if moment.endswith(change.status):
        marker.unlink()
        os._exit(1)

Ledger.save = save_and_die
"""
ROWS, COLUMN = "update payments set amount = amount + 1000", "alter table payments add column extra"


@pytest.mark.parametrize(
    ("state", "mode", "sql", "moment", "is_applied"),
    [
        ("sqlite", "wal", ROWS, "after open", False),
        ("sqlite", "delete", ROWS, "after prepared", False),
        ("sqlite", "wal", ROWS, "before applied", True),
        ("sqlite", "delete", ROWS, "after applied", True),
        ("sqlite", "wal", COLUMN, "after prepared", False),
        ("sqlite", "delete", COLUMN, "before applied", True),
        ("postgresql", "wal", ROWS, "after prepared", False),
        ("postgresql", "wal", ROWS, "before applied", True),
    ],
)
def test_after_a_crash_the_conversation_says_what_happened(
    serve, shop_file, tmp_path, state, state_url, mode, sql, moment, is_applied
):
    def row():
        with closing(sqlite3.connect(shop_file)) as connection:
            return connection.execute("select * from payments where id = 2").fetchone()

    with closing(sqlite3.connect(shop_file)) as connection:
        connection.execute(f"pragma journal_mode = {mode}")
    (tmp_path / "crash.py").write_text(CRASH)
    (tmp_path / "crash-at").write_text(moment)
    server = serve(shop_file, "--plugins-dir", tmp_path)
    with httpx2.Client(timeout=30) as browser:
        browser.get(server.link)
        chat = f"{server.url}/{browser.post(f'{server.url}/api/conversations').json()['conversation_id']}"

        def approve(message):
            question = Turn.parse(browser.post(f"{chat}/stream", json={"message": message}).text).first("question")
            browser.post(f"{chat}/question/{question['id']}", json={"answer": True})

        with suppress(httpx2.TransportError):
            approve(f"/sql {sql}")
        assert server.process.wait(30) == 1
        expire = "update datasette_agent_conversations set held_until = 0"  # rather than wait out the lease
        if state_url:
            postgres.sql(state_url, expire)
        else:
            with closing(sqlite3.connect(next(tmp_path.glob("home/**/data-*.db")), isolation_level=None)) as ours:
                ours.execute(expire)
        server.start()
        browser.get(f"{chat}/events")
        told = browser.get(f"{chat}/markdown").text
        assert ("Applied." in told, "Nothing was written" in told) == (is_applied, not is_applied)
        assert row() == ((2, 1, 3) if not is_applied else (2, 1, 1003) if sql == ROWS else (2, 1, 3, None))
        if is_applied:
            approve("/undo")
            assert row() == (2, 1, 3)
