"""Background runs on 1, 2 and 4 workers, and what a turn costs PostgreSQL. The scripted model takes 1 s a call."""

import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg

from datasette_agent.testing import Reply, call

from .rig import Site, calls_then_answers, postgres_server, processor_ms

SLOTS = 8  # concurrent_runs, for each worker
ROUNDS = 4  # runs for each slot
CHAT_TURNS = 10
IDLE_SECONDS = 5
QUERY = "select BillingCountry, sum(Total) from Invoice group by 1 order by 2 desc limit {}"
QUERIES = [Reply(calls=[("sql_query", {"database": "chinook", "sql": QUERY.format(n)})]) for n in (10, 20)]
RUN = calls_then_answers(*QUERIES, call("mark_finished", final_message="Over."))
CALLS = len(QUERIES) + 1
SETTINGS = "-c shared_preload_libraries=pg_stat_statements -c pg_stat_statements.track_utility=on"  # fsync is on
COUNTERS = """select sum(calls), sum(calls) filter (where query = 'commit'), pg_current_wal_insert_lsn() - '0/0'
              from pg_stat_statements"""


def slowly(script):
    def reply(request):
        time.sleep(1)
        return script(request)

    return reply


class Meter:
    """PostgreSQL's work: statements, transactions, kilobytes of write-ahead log, and processor time."""

    def __init__(self, postgres):
        self.connection = psycopg.connect(postgres.url(), autocommit=True)
        self.connection.execute("create extension pg_stat_statements")
        self.postmaster = int(Path(postgres.folder, "data/postmaster.pid").read_text().split()[0])

    def value(self, sql):
        return self.connection.execute(sql).fetchone()[0]

    def read(self):
        statements, commits, wal = map(float, self.connection.execute(COUNTERS).fetchone())
        pids = [self.postmaster, *(pid for (pid,) in self.connection.execute("select pid from pg_stat_activity"))]
        return [statements, commits, wal / 1000, sum(processor_ms(pid, with_ended_children=True) for pid in pids)]

    def since(self, before, count):
        return [(now - then) / count for now, then in zip(self.read(), before, strict=True)]


def described(load):
    return "{:.0f} statements in {:.0f} transactions, {:.1f} kB of WAL, {:.1f} ms of processor".format(*load)


@contextmanager
def worker_pool(site):
    workers = []

    def grow(count):
        command = [site.venv / "bin/datasette", "agent", "worker", *site.files, "-c", "config.json"]
        options = {"cwd": site.folder, "env": site.environment, "stdout": subprocess.PIPE, "text": True}
        new = [subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) for _ in range(count - len(workers))]
        workers.extend(new)
        assert all(any(line.startswith("Working") for line in worker.stdout) for worker in new)
        return workers

    try:
        yield grow
    finally:
        for worker in workers:
            worker.kill()
            worker.communicate()


def complete(site, count):
    """Start runs, and return the seconds until the last has ended. The model's side is watched, not PostgreSQL."""
    started, calls = time.monotonic(), len(site.model.requests)
    for number in range(count):
        site.request("/-/agent/api/background", {"goal": "Work"}, f"user{number % 10}")
    while len(site.model.requests) < calls + count * CALLS:
        assert time.monotonic() - started < 120, "the runs have stalled"
        time.sleep(0.02)
    time.sleep(1)
    while site.meter.value("select count(*) from datasette_agent_runs where status in ('pending', 'running')"):
        time.sleep(0.05)
    assert not site.meter.value("select count(*) from datasette_agent_runs where status != 'completed'")
    assert len(site.model.requests) == calls + count * CALLS, "a model call was repeated"
    return time.monotonic() - started


def throughput(site, grow):
    print(f"Runs of {CALLS} model calls and {len(QUERIES)} queries; {SLOTS} at once on each worker.\n")
    print("| Workers | Runs | Runs a minute | Of the ideal | Worker's ms a run | PostgreSQL, for each run |")
    print("|---|---|---|---|---|---|")
    for count in (1, 2, 4):
        workers, runs = grow(count), count * SLOTS * ROUNDS
        complete(site, count * SLOTS)  # each worker loads its libraries and the schema
        before, spent = site.meter.read(), sum(processor_ms(worker.pid) for worker in workers)
        rate = runs / complete(site, runs)
        load, spent = site.meter.since(before, runs), sum(processor_ms(worker.pid) for worker in workers) - spent
        share = rate * CALLS / (count * SLOTS)
        cells = [count, runs, round(rate * 60), f"{share:.0%}", round(spent / runs), described(load)]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return load


def chat_turns(site):
    site.model.default = slowly(calls_then_answers(QUERIES[0]))
    site.send(chat := site.chat(), "Warm up")
    idle = site.meter.read()
    time.sleep(IDLE_SECONDS)
    idle = site.meter.since(idle, IDLE_SECONDS)
    before, started = site.meter.read(), time.monotonic()
    for _ in range(CHAT_TURNS):
        assert site.send(chat, "Which countries buy most?").text == "Done."
    seconds = (time.monotonic() - started) / CHAT_TURNS
    load = [busy - seconds * rest for busy, rest in zip(site.meter.since(before, CHAT_TURNS), idle, strict=True)]
    print(f"An idle server, each second: {described(idle)}")
    print(f"A chat turn of 2 model calls and a query, beyond that: {described(load)}\n", flush=True)


def limits(site, load):
    held = site.meter.value("select count(*) from pg_stat_activity where application_name = 'datasette-agent'")
    most = int(site.meter.value("show max_connections"))
    runs = 1000 / load[3]
    print(
        f"\nExtrapolated from the last row: a core of PostgreSQL carries {runs:.0f} runs a second, which is "
        f"{runs * CALLS:.0f} model calls at once, or {runs * CALLS / SLOTS:.0f} such workers, "
        f"with {runs * load[1]:,.0f} transactions and {runs * load[2] / 1000:.1f} MB of WAL a second.\n"
        f"The 5 processes held {held} connections, so max_connections = {most} is reached at about {most * 5 // held}."
    )


def main(reference):
    with postgres_server(SETTINGS) as postgres:
        plugins = {"datasette-agent": {"state_url": postgres.url(), "concurrent_runs": SLOTS}}
        plugins["datasette-llm"] = {"default_model": "scripted"}
        with Site(config={"plugins": plugins}) as site, worker_pool(site) as grow:
            site.meter = Meter(postgres)
            print(f"PostgreSQL {site.meter.value('show server_version')}; all on {os.cpu_count()} cores.\n")
            chat_turns(site)
            site.model.default = slowly(RUN)
            limits(site, throughput(site, grow))
