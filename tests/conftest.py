import asyncio
import copy
import runpy
import sqlite3
import types
from contextlib import closing
from pathlib import Path

import pytest
from datasette import hookimpl
from datasette.app import Datasette
from datasette.plugins import pm
from mergedeep import merge
from support.databases import make_database

from datasette_agent.builtin.services import agent_of, supervisor_of
from datasette_agent.runtime import prompter
from datasette_agent.settings import settings_of
from datasette_agent.storage import storage_of
from datasette_agent.testing import Chat, ScriptedModel, call

pytest_plugins = ["support.browser", "support.postgres", "support.servers"]

SHOP = """
create table vendors (id integer primary key, name text not null unique, country text);
create table payments (id integer primary key, vendor_id integer references vendors, amount real);
create table salaries (person text, pay integer, id integer);
insert into vendors values (1, 'Acme', 'Brazil'), (2, 'Birch', 'Norway');
with recursive n(i) as (select 1 union all select i + 1 from n where i < 120)
insert into payments select i, 1 + i % 2, i * 1.5 from n;
insert into salaries values ('Quill', 987654, 1);
"""


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """No test sees the keys or the history of whoever runs it."""
    for name in ("XDG_DATA_HOME", "LLM_USER_PATH", "HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(prompter, "RETRY_SECONDS", (0.01,) * len(prompter.RETRY_SECONDS))


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def plugin():
    """Registers hook functions, by their names, for one test. `tools=` is short for register_agent_tools."""
    registered = []

    def register(*hooks, tools=None):
        module = types.ModuleType(f"test_plugin_{len(registered)}")
        for hook in hooks:
            setattr(module, hook.__name__, hookimpl(hook))
        if tools is not None:
            module.register_agent_tools = hookimpl(lambda: tools)
        pm.register(module)
        registered.append(module)

    yield register
    for module in registered:
        pm.unregister(module)


class Site:
    """A real Datasette on real files, with the scripted model. On PostgreSQL, it may have a worker beside it."""

    def __init__(self, files, model, config, options, has_worker):
        self.files, self.model, self.config, self.options = files, model, config, options
        self.has_worker, self.worker = has_worker, None

    async def start(self):
        self.datasette = Datasette(self.files, config=copy.deepcopy(self.config), **self.options)
        await self.datasette.client.get("/-/versions.json")
        if self.has_worker:
            await self.start_worker()
        return self

    async def start_worker(self):
        from datasette_agent.storage import jobs

        self.worker = Datasette(self.files, config=copy.deepcopy(self.config), **self.options | {"internal": None})
        agent_of(self.worker).drivers.is_worker = True
        await self.worker.start_background_tasks()
        parameters, slots = storage_of(self.worker).parameters, settings_of(self.worker).concurrent_runs
        self.working = asyncio.create_task(jobs.work(parameters, supervisor_of(self.worker).work_on, slots, 0))

    async def stop(self):
        if self.worker:
            self.working.cancel()
            await asyncio.wait([self.working])
            await self.worker.invoke_shutdown()
        await self.datasette.invoke_shutdown()

    async def restart(self, *chats):
        await self.stop()
        await self.start()
        for chat in chats:
            chat.datasette = self.datasette

    async def chat(self, actor="ana"):
        return await Chat.start(self.datasette, {"id": actor})

    async def use(self, tool, /, actor="ana", **arguments):
        """The whole result of one call that the model makes."""
        self.model.will(call(tool, **arguments))
        return (await (await self.chat(actor)).send("go")).results[0]

    async def query(self, sql, actor="ana", **more):
        database = next(name for name in self.datasette.databases if name != "_memory")
        return await self.use("sql_query", actor=actor, **{"database": database, "sql": sql, **more})

    async def prompt(self, message, actor="ana"):
        """All the text of the first request for a message."""
        await (await self.chat(actor)).send(message)
        return "\n".join(message["content"] for message in self.model.requests[-1]["messages"])

    def sql(self, sql, file=None):
        """From outside the server."""
        with closing(sqlite3.connect(file or self.files[0], isolation_level=None)) as connection:
            return connection.execute(sql).fetchall()


@pytest.fixture
def shop_file(tmp_path):
    return make_database(tmp_path / "data.db", SHOP)


@pytest.fixture
async def make_site(tmp_path, model, state_url):
    sites = []

    async def make(script=SHOP, *, config=None, settings=None, others=None, hide=(), grant=(), worker=True, **options):
        scripts = {"data": script, **(others or {})}
        files = [make_database(tmp_path / f"{name}.db", sql) for name, sql in scripts.items()]
        extra = {
            "plugins": {"datasette-agent": ({"state_url": state_url} if state_url else {}) | (settings or {})},
            "databases": {"data": {"tables": {table: {"allow": {"id": "boss"}} for table in hide}}},
            "permissions": {action: {"id": "*"} for action in grant},
        }
        has_worker = worker and state_url and {"datasette-agent-background", "datasette-agent-explore"} & set(grant)
        sites.append(Site(files, model, merge(model.config, extra, config or {}), options, has_worker))
        return await sites[-1].start()

    yield make
    for site in sites:
        await site.stop()


@pytest.fixture
async def site(make_site):
    return await make_site()


@pytest.fixture
def eventually():
    async def wait(condition):
        async with asyncio.timeout(30):
            while not (value := await outcome if asyncio.iscoroutine(outcome := condition()) else outcome):  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        return value

    return wait


@pytest.fixture
def examples(plugin):
    """The example plugins, registered, by file name."""
    found = {path.stem: runpy.run_path(path) for path in (Path(__file__).parent.parent / "examples").glob("*.py")}
    plugin(tools=[tool for example in found.values() for tool in example["register_agent_tools"]()])
    return found
