"""The explorer's profile on a large table, and background runs under kills at random moments."""

import json
import random
import re
import time

from datasette_agent.testing import Reply, call

from .rig import Site, calls_then_answers, milliseconds

KINDS = ["i % 1000", "i * 0.37", "'label ' || (i % 50)", "'name ' || i", "date('2020-01-01', (i / 900) || ' days')"]
WIDE = f"""
create table wide (id integer primary key, {", ".join(f"c{n}" for n in range(19))});
with recursive n(i) as (select 1 union all select i + 1 from n where i < 1000000)
insert into wide select i, {", ".join(KINDS[n % 5] for n in range(19))} from n;
"""
STEPS = 8


def profile():
    with Site(databases={"data": WIDE}) as site:
        site.model.default = call("mark_finished", final_message="Over.")
        time.sleep(8)  # the first scan of the catalog
        took = milliseconds(lambda: site.request("/-/agent/api/explore", {"database": "data"}))
        print(f"Profile of a million rows and 20 columns: {took:,.0f} ms")


def kills():
    chance = random.Random(1)
    steps = [
        Reply("a b", [("sql_query", {"database": "chinook", "sql": f"select {n}"})], pause=0.01) for n in range(STEPS)
    ]
    with Site() as site:
        site.model.default = calls_then_answers(*steps, call("mark_finished", final_message="Over."))
        runs = [json.loads(site.request("/-/agent/api/background", {"goal": f"Run {n}"})) for n in range(50)]
        killed = 0
        while any(
            run["status"] in ("pending", "running") for run in json.loads(site.request("/-/agent/api/runs"))["runs"]
        ):
            calls, until = len(site.model.requests), time.monotonic() + 3
            while len(site.model.requests) == calls and time.monotonic() < until:  # a new server first loads llm
                time.sleep(0.01)
            time.sleep(chance.uniform(0.05, 0.5))
            site.kill()
            killed += 1
            site.skip_leases()
            site.start()
        for run in runs:
            assert json.loads(site.request(f"/-/agent/api/background/{run['agent_id']}"))["status"] == "completed"
            transcript = site.request(f"/-/agent/{run['conversation_id']}/markdown")
            assert re.findall(r"^select (\d)$", transcript, re.M) == [str(n) for n in range(STEPS)], transcript
        print(f"50 runs of {STEPS + 1} steps, through {killed} kills: all completed, each step recorded once")


def main(reference):
    profile()
    kills()
