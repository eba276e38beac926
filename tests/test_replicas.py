"""Several Datasette instances on one PostgreSQL. test_cluster.py has them in processes of their own."""

import asyncio
import shutil
import threading
import traceback

import pytest
from datasette.utils import StartupError
from support.postgres import PASSWORD, sql

from datasette_agent.api import get_background_agent_status, start_background_agent
from datasette_agent.builtin.services import agent_of, supervisor_of
from datasette_agent.data.changes import path
from datasette_agent.data.changes.ledger import Ledger, ledger_of
from datasette_agent.runtime import log, peers
from datasette_agent.runtime.events import Chunk
from datasette_agent.storage import storage_of
from datasette_agent.testing import Chat, Reply, call
from datasette_agent.tools import AgentTool

ANA = {"id": "ana"}
GRANTS = ["datasette-agent-background", "execute-write-sql", "insert-row", "update-row", "delete-row"]
DELETE = "/sql delete from payments where id > 100"
FINISH = call("mark_finished", final_message="All done.")
COUNT = "select count(*) from payments"
LISTENERS = "from pg_stat_activity where datname = current_database() and query in ('listen datasette_agent', 'select')"


@pytest.fixture
def state_url(postgres_url):
    return postgres_url


@pytest.fixture
def replica(make_site, shop_file, tmp_path, eventually):
    """On the site's own file, or on a copy that is "immutable" or "mutable"."""
    folders = (tmp_path / f"replica-{number}" for number in range(9))

    async def start(copy=None, worker=False, **options):
        site = await make_site(grant=GRANTS, worker=False, **options)
        if copy:
            (folder := next(folders)).mkdir()
            site.files = [shutil.copy(shop_file, folder)]
            site.options["immutables"] = site.files if copy == "immutable" else None
            await site.restart()
        if worker:
            await site.start_worker()
        await eventually(lambda: storage_of(site.datasette).is_listening)
        return site

    return start


def on(site, chat):
    return Chat(site.datasette, chat.actor, chat.id)


async def opened(site, chat):
    agent = agent_of(site.datasette)
    return await agent.open(await agent.log.record(chat.id))


async def when(site, run, eventually, **wanted):
    async def met():
        record = await get_background_agent_status(site.datasette, run)
        return wanted.items() <= record.items() and record

    return await eventually(met)


@pytest.mark.parametrize("loses_listener", [False, True])
async def test_a_reply_is_followed_live_from_its_middle_on_another_replica(
    replica, model, eventually, monkeypatch, postgres_url, loses_listener
):
    monkeypatch.setattr(peers, "WATCH_SECONDS", 600)  # nothing is found by polling
    one, two = await replica(), await replica()
    words = ["é\0" * 5000, "é\0" * 5000, *(f"word{number}" for number in range(2000))]
    model.will(Reply(" ".join(words), pause=0.01))
    chat, heard = await one.chat(), []
    sending = asyncio.create_task(chat.send("go"))
    speaking = await opened(one, chat)
    await eventually(lambda: len(speaking.draft) > 5)

    async def listen():
        async for batch in (await opened(two, chat)).follow(0):
            heard.extend(update.text for update in batch if isinstance(update, Chunk))

    listening = asyncio.create_task(listen())
    await eventually(lambda: len(heard) > 2)
    if loses_listener:
        assert len(sql(postgres_url, f"select pg_terminate_backend(pid) {LISTENERS}")) >= 2
    goal = len(speaking.draft) + 100
    await eventually(lambda: "".join(heard).count(" ") > goal)
    assert (await on(two, chat).post("/stop")).json() == {"stopped": True}
    await listening
    said = (await sending).text
    assert " ".join(words).startswith("".join(heard)) and " ".join(words).startswith(said)
    assert words[goal - 1] in (await on(two, chat).get("/markdown")).text


async def test_a_message_that_queues_behind_another_replicas_turn_is_streamed_whole(replica, model, eventually):
    one, two = await replica(), await replica()
    model.will(Reply("a b c d", pause=0.1), Reply(text := "word " * 200 + "end", pause=0.001))
    chat = await one.chat()
    first = asyncio.create_task(chat.send("first"))
    await eventually(lambda: model.requests)
    assert ((await on(two, chat).send("second")).text, (await first).text) == (text, "a b c d")


@pytest.mark.parametrize("starts_on_owner", [True, False])
async def test_a_write_goes_to_the_owner_wherever_it_is_asked_for_approved_or_undone(replica, starts_on_owner):
    owner, reader = await replica(), await replica("immutable")
    chat = await (owner if starts_on_owner else reader).chat()
    question = (await chat.send(DELETE)).first("question")
    chat = on(reader, chat)
    assert (await chat.answer(question, True)).results[0]["ok"]
    assert (owner.sql(COUNT), reader.sql(COUNT)) == ([(100,)], [(120,)])
    assert (await chat.answer((await chat.send("/undo")).first("question"), True)).results[0]["ok"]
    assert owner.sql(COUNT) == [(120,)]


async def test_without_its_owner_a_database_is_not_written(replica, monkeypatch):
    monkeypatch.setattr(log, "LEASE_SECONDS", 1)
    reader = await replica("immutable")
    assert "immutable" in (await (await reader.chat()).send(DELETE)).results[0]["error"]


async def test_a_run_on_a_worker_that_only_reads_has_the_owner_write(replica, model, eventually):
    owner, reader = await replica(), await replica("immutable", worker=True)
    model.will(call("execute_write_sql", database="data", statements=["delete from payments"]), FINISH)
    body = {"goal": "Tidy", "may_ask": True}
    run = (await reader.datasette.client.post("/-/agent/api/background", json=body, actor=ANA)).json()
    await eventually(lambda: supervisor_of(reader.datasette).runs.waiting_for("actor:ana"))
    chat = Chat(reader.datasette, ANA, run["conversation_id"])
    await chat.answer((await chat.get("/earlier")).json()["entries"][-1]["request"], True)
    await when(reader, run["agent_id"], eventually, status="completed")
    assert owner.sql(COUNT) == [(0,)]


async def test_a_change_is_undone_only_in_the_copy_that_it_was_made_in(replica):
    chat = await (owner := await replica()).chat()
    await chat.answer((await chat.send(DELETE)).first("question"), True)
    other, neighbour = await replica("mutable"), await replica()
    assert "another machine's copy" in (await on(other, chat).send("/undo")).results[0]["error"]
    chat = on(neighbour, chat)
    await chat.answer((await chat.send("/undo")).first("question"), True)
    assert (owner.sql(COUNT), other.sql(COUNT)) == ([(120,)], [(100,)])


@pytest.fixture
def pause(monkeypatch):
    """Holds a change on the write thread, just before or after it is saved with a status."""
    reached, go_on, save = threading.Event(), threading.Event(), Ledger.save

    def at(moment):
        def save_and_wait(self, change):
            if moment != f"before {change.status}":
                save(self, change)
            if moment.endswith(change.status):
                reached.set()
                go_on.wait(30)
            if moment == f"before {change.status}":
                save(self, change)

        monkeypatch.setattr(Ledger, "save", save_and_wait)
        return reached, go_on

    yield at
    go_on.set()


@pytest.mark.parametrize(("moment", "rows"), [("after open", 120), ("before applied", 100)])
async def test_stop_from_another_replica_tells_the_truth_about_a_write(replica, pause, eventually, moment, rows):
    owner, other = await replica(), await replica("mutable")
    chat, (reached, go_on) = await owner.chat(), pause(moment)
    answering = asyncio.create_task(chat.answer((await chat.send(DELETE)).first("question"), True))
    await eventually(reached.is_set)
    await path.recover(other.datasette)  # its own rows say that the change never happened
    assert (
        len(
            await storage_of(other.datasette).read(lambda db: list(db.execute("select 1 from datasette_agent_changes")))
        )
        == 1
    )
    write, stopping = (await opened(owner, chat)).write, asyncio.create_task(on(other, chat).post("/stop"))
    await eventually(lambda: write.cancelling() or write.done())
    go_on.set()
    await stopping
    assert (await answering).results[0]["ok"] == (rows == 100) and owner.sql(COUNT) == [(rows,)]


async def test_another_machine_does_not_guess_at_a_change_whose_owner_died(replica, pause, eventually, postgres_url):
    owner, other = await replica(), await replica("mutable")
    chat, (reached, go_on) = await owner.chat(), pause("before applied")
    answering = asyncio.create_task(chat.answer((await chat.send(DELETE)).first("question"), True))
    await eventually(reached.is_set)
    agent_of(owner.datasette).drivers.is_leaving = True
    agent_of(owner.datasette).log._process = "dead"  # it can renew no lease
    sql(postgres_url, "update datasette_agent_conversations set held_until = 0")
    await on(other, chat).get("/events")
    told = (await on(other, chat).get("/markdown")).text
    assert "only it can tell whether it was applied" in told and other.sql(COUNT) == [(120,)]
    go_on.set()
    await answering
    await eventually(lambda: ledger_of(other.datasette).next_to_undo(chat.id))


async def test_a_process_that_has_lost_its_turn_does_not_commit_a_change(replica, pause, eventually, postgres_url):
    chat, (reached, go_on) = await (owner := await replica()).chat(), pause("before prepared")
    answering = asyncio.create_task(chat.answer((await chat.send(DELETE)).first("question"), True))
    await eventually(reached.is_set)
    sql(postgres_url, "update datasette_agent_conversations set holder = 'another', held_until = 0")
    go_on.set()
    assert "Nothing was written" in (await answering).results[0]["error"] and owner.sql(COUNT) == [(120,)]


async def test_a_run_waits_for_a_worker_and_says_so(replica, model, eventually):
    site, model.default = await replica(), FINISH
    run = (await site.datasette.client.post("/-/agent/api/background", json={"goal": "Dig"}, actor=ANA)).json()
    listing = lambda: site.datasette.client.get("/-/agent/api/runs", actor=ANA)  # noqa: E731
    assert run["status"] == "pending" and "No worker is running" in run["delay"]
    assert (await listing()).json()["delay"] == run["delay"] and not model.requests
    await site.start_worker()
    await when(site, run["agent_id"], eventually, status="completed")
    assert (await listing()).json()["delay"] is None


async def test_a_job_that_a_worker_took_and_never_began_is_put_back(replica, model, eventually, postgres_url):
    site, model.default = await replica(), FINISH
    run = await start_background_agent(site.datasette, ANA, "Dig")
    sql(postgres_url, "insert into procrastinate_workers (last_heartbeat) values (now() - interval '15 seconds')")
    sql(postgres_url, "update procrastinate_jobs set status = 'doing', worker_id = 1")
    await site.start_worker()
    await when(site, run, eventually, status="completed")


async def test_a_run_whose_tools_no_worker_could_find_stays_where_it_was_started(replica, model, eventually):
    async def mine():
        """A closure."""
        return "here"

    site = await replica()
    model.will(call("mine"), FINISH)
    run = await start_background_agent(site.datasette, ANA, "Dig", [AgentTool.from_function(mine)])
    await when(site, run, eventually, status="completed")
    assert model.results == ["here"]


async def test_an_anonymous_visitor_is_known_on_every_replica(replica):
    one, two = [await replica(config={"permissions": {"datasette-agent": True}}) for _ in range(2)]
    made = await one.datasette.client.post("/-/agent/api/conversations", json={})
    page = f"/-/agent/{made.json()['conversation_id']}"
    assert (await two.datasette.client.get(page, cookies=dict(made.cookies))).status_code == 200
    assert (await two.datasette.client.get(page)).status_code == 403


async def test_a_site_starts_without_postgres_and_a_turn_outlives_an_outage(
    make_site, cable, model, eventually, caplog
):
    cable.mode = "cut"
    site = await make_site(settings={"state_url": cable.url}, grant=["permissions-debug"])
    pages = ["/data", "/-/config.json", "/-/plugins.json", "/-/metadata.json", "/-/agent", "/-/agent/api/history"]
    responses = [await site.datasette.client.get(page, actor=ANA) for page in pages]
    assert [responses[index].status_code for index in (0, 1, -2, -1)] == [200, 200, 503, 503]
    assert "PostgreSQL cannot be reached" in responses[-2].text and "127.0.0.1" not in responses[-1].text
    cable.mode = "whole"
    model.will(Reply("word " * 1000, pause=0.05), "Back.")
    chat = await site.chat()
    sending = asyncio.create_task(chat.send("go"))
    speaking = await opened(site, chat)
    await eventually(lambda: model.requests)
    cable.mode = "cut"
    assert "PostgreSQL cannot be reached" in (await sending).first("error")["message"]
    await eventually(lambda: not speaking.step)
    cable.mode = "whole"

    async def is_back():  # a stream that joins as the failed attempt ends gets its error, and the page joins again
        return "Back." in (await chat.get("/events")).text

    await eventually(is_back)
    assert "cannot be reached" in caplog.text and "w0rd" not in caplog.text + "".join(r.text for r in responses)


async def test_a_replica_recovers_when_postgres_goes_back_to_a_backup(replica, postgres_url):
    chat = await (await replica()).chat()
    await chat.send("lost")
    sql(postgres_url, "delete from datasette_agent_events; update datasette_agent_conversations set head = 0")
    assert "backup" in (await chat.post("/stream", {"message": "hi"})).json()["error"]
    assert (await chat.send("hi")).text == "Done."


@pytest.mark.parametrize(
    "url",
    [
        f"postgresql://ana:{PASSWORD}@/state",
        "postgresql://ana:p@w0rd@/state",
        "postgresql://ana:w0rd%zz@/state",
        "postgresql://ana:w0rd/state",
        "postgresql://ana:w0rd@/state?nonsense",
        "mysql://ana:w0rd@/state",
        "",
        {"$env": "AGENT_TEST_UNSET"},
    ],
)
@pytest.mark.parametrize("state_url", [None])
async def test_a_bad_address_stops_start_up_without_being_shown(make_site, url):
    with pytest.raises(StartupError, match=r"state_url: (write it as|the variable AGENT_TEST_UNSET)") as raised:
        await make_site(settings={"state_url": url})
    assert "w0rd" not in "".join(traceback.format_exception(raised.value))
