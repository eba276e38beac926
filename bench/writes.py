"""Preview, apply and undo over HTTP, in a table of a million rows."""

import statistics
import time

from .rig import Site

PAYMENTS = """
pragma journal_mode = wal;
create table payments (id integer primary key, vendor integer, reference text unique, day text, amount real);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 1000000)
insert into payments select i, i % 100, 'invoice ' || i, date('2020-01-01', (i / 900) || ' days'), i * 1.5 from n;
"""
BATCHES = [
    *((f"Update {rows:,} rows", f"update payments set amount = amount + 1 where id <= {rows}", times)
      for rows, times in ((10, 15), (10_000, 5), (100_000, 1), (1_000_000, 1))),
    ("Delete 10,000 rows", "delete from payments where id <= 10000", 5),
    ("Add a column", "alter table payments add column note text", 5),
    ("Drop the table", "drop table payments", 1),
]  # fmt: skip


def change_and_undo(site, sql):
    chat, times, turn = site.chat(), [], None
    for message in (f"/sql {sql}", None, "/undo", None):
        started = time.perf_counter()
        turn = site.send(chat, message) if message else site.approve(chat, turn)
        times.append((time.perf_counter() - started) * 1000)
        assert message or turn.results[0]["change_id"], turn
    return times


def main(reference):
    print("| Batch (ms) | Preview | Apply | Preview of undo | Undo | Peak memory (MB) |\n|---|--:|--:|--:|--:|--:|")
    with Site(databases={"data": PAYMENTS}) as site:
        total = site.sql("select sum(amount) from payments")
        time.sleep(6)  # the first scan of the catalog
        for label, sql, times in BATCHES:
            runs = [change_and_undo(site, sql) for _ in range(times)]
            figures = [*map(statistics.median, zip(*runs, strict=True)), site.memory_mb("VmHWM")]
            print(f"| {label} | {' | '.join(f'{figure:,.0f}' for figure in figures)} |", flush=True)
            assert site.sql("select sum(amount) from payments") == total
