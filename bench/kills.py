"""Kill the server at random moments of an apply. No write may be doubled, partial or misreported."""

import http.client
import os
import random
import threading
from collections import Counter
from contextlib import suppress

from .rig import Site, milliseconds

KILLS = int(os.environ.get("KILLS", "200"))
COUNTERS = """
create table counters (id integer primary key, n integer); create table rounds (number integer);
with recursive s(i) as (select 1 union all select i + 1 from s where i < 2000) insert into counters select i, 0 from s;
"""
BATCH = "/sql update counters set n = n + 1; insert into rounds values (1)"


def state(site):
    [(low, high, rounds)] = site.sql("select min(n), max(n), (select count(*) from rounds) from counters")
    assert low == high == rounds, "a partial write"
    return rounds


def one_kill(site, chance):
    chat = site.chat()
    question = site.send(chat, BATCH)
    usual = milliseconds(lambda: site.approve(chat, question)) / 1000
    before, question = state(site), site.send(chat := site.chat(), BATCH)
    killer = threading.Timer(chance.uniform(0, usual * 1.1), site.kill)
    killer.start()
    with suppress(OSError, http.client.HTTPException, ValueError):
        site.approve(chat, question)
    killer.join()
    state(site)  # as any writer would, this rolls back a half-written commit
    internal = site.folder / "internal.db"
    left = site.sql("select status from datasette_agent_changes where status != 'applied'", internal)
    site.skip_leases()
    site.start()
    site.request(f"{chat}/events")
    told, writes = site.request(f"{chat}/markdown"), state(site) - before
    assert writes == ("Applied." in told), f"{writes} writes, but the conversation says: {told}"
    assert writes or "Nothing was written" in told or "**Answer" not in told, told
    outcome = "applied" if writes else "not applied" if "**Answer" in told else "still waiting for the answer"
    return f"{outcome}{', judged from the rows' if left == [('prepared',)] else ''}"


def main(reference):
    chance = random.Random(1)
    for mode in ("wal", "delete"):
        with Site(databases={"data": f"pragma journal_mode = {mode}; {COUNTERS}"}) as site:
            print(
                f"journal_mode={mode}: {dict(Counter(one_kill(site, chance) for _ in range(KILLS // 2)))}", flush=True
            )
