"""What the plugin itself costs over HTTP, with a model that answers at once."""

import time
from concurrent.futures import ThreadPoolExecutor

from datasette_agent.testing import call

from .rig import OURS, Site, calls_then_answers, median, milliseconds

TRACKS = call("sql_query", database="chinook", sql="select * from Track limit 20", display="both")
SLOW = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 3000000) select count(*) from n"
TABLE = "create table {0} (id integer primary key, name text, kind text, size real)"
TABLE += "; insert into {0} values (1, 'a', 'b', 2)"
MANY = {f"db{n}": ";".join(TABLE.format(f"table{t}") for t in range(5)) for n in range(155)}
WITHOUT_US = {"DATASETTE_LOAD_PLUGINS": "datasette-llm,datasette-secrets"}


def ask(site, chat=None, actor="ana", needs_rows=True):
    turn = site.send(chat or site.chat(actor), "Which tracks are there?", actor)
    assert turn.text.endswith("Done.") and not (needs_rows and any("rows" not in r for r in turn.results)), turn
    site.model.requests.clear()


def warmed(site, *replies):
    site.model.default = calls_then_answers(*replies)
    ask(site)
    time.sleep(1)


def turns(venv):
    with Site(venv) as site, ThreadPoolExecutor(50) as pool:
        warmed(site, TRACKS)
        yield "A new chat with one query (ms)", median(lambda: ask(site), 30)
        yield (
            "100 users, 50 at a time (ms)",
            milliseconds(lambda: list(pool.map(lambda n: ask(site, actor=f"u{n}"), range(100)))),
        )
        warmed(site, "word " * 2000 + "Done.")
        before = site.processor_ms()
        median(lambda: ask(site), 5)
        yield "Five answers of 2,000 chunks (processor ms)", site.processor_ms() - before


def long_chat(venv):
    with Site(venv) as site:
        warmed(site, TRACKS)
        chat = site.chat()
        for skipped, label in ((30, "31 to 40"), (950, "991 to 1,000")):
            median(lambda: ask(site, chat), skipped)
            yield f"Turns {label} of one chat (ms)", median(lambda: ask(site, chat), 10)
        yield "Opening that chat's page (ms)", median(lambda: site.request(chat), 5)
        yield "Memory after those 1,000 turns (MB)", site.memory_mb()


def large_sites(venv):
    rules = {"databases": {name: {"allow": {"id": "ana"}} for name in MANY}}
    for label, config in (("155 databases", {}), ("155 databases, each with a rule", rules)):
        with Site(venv, MANY, config) as site:
            warmed(site, call("sql_query", database="db7", sql="select * from table3"))
            yield f"One query, {label} (ms)", median(lambda: ask(site), 5)


def bystander(venv):
    with Site(venv) as site, ThreadPoolExecutor(6) as pool:
        warmed(site, TRACKS)
        site.model.default = calls_then_answers(
            *(call("sql_query", database="chinook", sql=f"{SLOW} where i > {n}") for n in range(3))
        )
        busy, pages = [pool.submit(ask, site, None, f"u{n}", False) for n in range(6)], []
        while not all(turn.done() for turn in busy):
            time.sleep(0.1)
            pages.append(milliseconds(lambda: site.request("/chinook/Genre.json")))
        for turn in busy:
            turn.result()
        yield "Slowest table page beside six slow queries (ms)", max(pages)


def many_chats(venv):
    table, owner = (
        ("datasette_agent_conversations (head, owner", "1, 'actor:ana'")
        if venv == OURS
        else ("agent_conversations (actor_id", "'ana'")
    )
    with Site(venv) as site:
        warmed(site, TRACKS)
        numbers = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 10000)"
        values = f"{owner}, printf('%026d', i), 'Chat ' || i, '2026-01-01T00:00:00', '2026-01-01T00:00:00'"
        site.sql(
            f"{numbers} insert into {table}, id, title, created_at, updated_at) select {values} from n",
            site.folder / "internal.db",
        )
        yield "The list, with 10,000 chats (ms)", median(lambda: site.request("/-/agent"), 9)


def overhead(venv):
    for label, environment in (("with", {}), ("without", WITHOUT_US)):
        with Site(venv, environment=environment) as site:
            time.sleep(1)
            yield (
                f"An ordinary table page, {label} the plugin (ms)",
                median(lambda: site.request("/chinook/Genre"), 200),
            )
            yield f"`datasette --help`, {label} the plugin (ms)", median(lambda: site.run("--help"), 7)


def terminal(venv):
    with Site(venv) as site:
        site.model.default = calls_then_answers(TRACKS)
        yield (
            "`chat -p` with one query (ms)",
            median(lambda: site.run("agent", "chat", site.files[0], "-m", "scripted", "-p", "Tracks?"), 5),
        )


def main(reference):
    print("| Workload | Ours |" + " Reference | Ratio |" * bool(reference))
    print("|---|--:|" + "--:|--:|" * bool(reference))
    for workload in (turns, long_chat, large_sites, bystander, many_chats, overhead, terminal):
        ours, theirs = dict(workload(OURS)), dict(workload(reference)) if reference else {}
        for label, figure in ours.items():
            beside = f" {theirs[label]:,.1f} | {theirs[label] / figure:.1f} |" if theirs else ""
            print(f"| {label} | {figure:,.1f} |{beside}", flush=True)
