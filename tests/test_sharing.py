import pytest

from datasette_agent.data.catalog import catalog_of
from datasette_agent.testing import call
from datasette_agent.tools import AgentTool

pytestmark = pytest.mark.usefixtures("state")

BOSS, READER = {"id": "boss"}, {"id": "reader"}
VENDORS = call("sql_query", database="data", sql="select name from vendors", display="both")
SALARIES = call("sql_query", database="data", sql="select max(pay) from salaries")


@pytest.fixture
async def site(make_site):
    return await make_site(hide=["salaries"], grant=["datasette-agent-explore", "datasette-agent-background"])


async def share(site, path, shared=True):
    return (await site.datasette.client.post(f"/-/agent{path}/share", json={"shared": shared}, actor=BOSS)).json()


async def visit(site, sharing, actor=READER):
    return await site.datasette.client.get(sharing["url"], actor=actor)


async def shared_chat(site, *replies, message="Tell me"):
    site.model.will(*replies)
    chat = await site.chat("boss")
    await chat.send(message)
    return chat, await share(site, f"/{chat.id}")


async def test_a_link_reads_and_nothing_more_until_it_is_taken_back(site):
    chat, sharing = await shared_chat(site, VENDORS, "There are two.")
    assert sharing["tables"] == [["data", "vendors"]]
    page = await visit(site, sharing)
    assert "<td>Birch</td>" in page.text and "There are two." in page.text and chat.id not in page.text
    assert page.headers["cache-control"] == "private, no-store"
    assert (await site.datasette.client.get(f"/-/agent/{chat.id}", actor=READER)).status_code == 403
    assert await share(site, f"/{chat.id}") == sharing
    assert (await share(site, f"/{chat.id}", False))["url"] is None
    assert (await share(site, f"/{chat.id}"))["url"] != sharing["url"]
    assert (await visit(site, sharing)).status_code == 404


async def test_a_later_turn_on_a_hidden_table_shuts_the_reader_out(site, model):
    chat, sharing = await shared_chat(site, VENDORS, "Two.")
    model.will(SALARIES, "A lot.")
    await chat.send("and the top?")
    refusal = await visit(site, sharing)
    assert refusal.status_code == 403 and "salaries" not in refusal.text
    assert "987654" in (await visit(site, sharing, BOSS)).text


@pytest.mark.parametrize(
    "replies",
    [
        [call("sql_query", database="DATA", sql="select name from vendors natural join 'Salaries'")],
        [call("sql_query", database="data", sql="select 1 where 5 in (select pay from [salaries])")],
        [call("sql_query", database="data", sql="select sql from sqlite_master")],
        [call("sql_query", database="data", sql="select pay from vendors")],  # the error says whose column that is
        [call("describe_table", database="data", table="salaries")],
        ["There is also a table of Salaries."],
        ["It also holds salaries."],
        [VENDORS, "Two. There is a table of salaries too."],
        ["The best paid is Quill."],  # straight from the prompt
        [call("search", query="quill"), "I found quill."],
    ],
)
async def test_every_way_of_drawing_on_a_table_counts(site, replies):
    _, sharing = await shared_chat(site, *replies)
    assert ["data", "salaries"] in sharing["tables"]
    assert (await visit(site, sharing)).status_code == 403


async def test_what_the_model_only_looked_up_is_neither_shown_nor_counted(site):
    looking = call("list_databases_and_tables"), call("search", query="pay person quill")
    _, sharing = await shared_chat(site, *looking, VENDORS, "Acme and Birch. They may pay good Salaries.")
    page = await visit(site, sharing)
    assert page.status_code == 200 and "salaries" not in page.text and "Quill" not in page.text


async def test_a_plugins_tool_counts_as_everything_and_its_markup_is_left_out(site, plugin):
    async def peek(datasette, actor):
        return '{"seen": 1, "_html": "<script>steal()</script>"}'

    plugin(tools=[AgentTool("peek", "Looks", {"type": "object", "properties": {}}, peek)])
    _, sharing = await shared_chat(site, call("peek"))
    assert (await visit(site, sharing)).status_code == 403
    page = await visit(site, sharing, BOSS)
    assert "seen" in page.text and "steal" not in page.text


async def test_a_dropped_table_still_counts(site):
    _, sharing = await shared_chat(site, SALARIES)
    site.sql("drop table salaries")
    assert (await visit(site, sharing)).status_code == 403


@pytest.mark.parametrize("closed", [{"allow": BOSS}, {"databases": {"data": {"allow": BOSS}}}])
async def test_a_closed_site_or_database_stays_closed(make_site, closed):
    site = await make_site(config=closed)
    _, sharing = await shared_chat(site, VENDORS)
    assert [(await visit(site, sharing, actor)).status_code for actor in (BOSS, READER, None)] == [200, 403, 403]


async def test_a_document_draws_on_what_its_conversations_did(site, model):
    model.will(VENDORS, call("document", command="create", title="Notes", content="# Two <b>firms</b>"))
    document = (await (first := await site.chat("boss")).send("write")).results[1]["id"]
    sharing = await share(site, f"/api/documents/{document}")
    assert "<h1>Two &lt;b&gt;firms" in (await visit(site, sharing)).text
    model.will(SALARIES)
    await first.send("and something else")
    assert (await visit(site, sharing)).status_code == 200
    await first.post("/delete")
    assert (await visit(site, sharing)).status_code == 200
    model.will(SALARIES, call("document", command="str_replace", id=document, old_str="Two", new_str="Rich"))
    await (second := await site.chat("boss")).send("add")
    assert (await visit(site, sharing)).status_code == 403
    await second.post("/delete")
    assert (await visit(site, sharing)).status_code == 403
    response = await site.datasette.client.post(
        f"/-/agent/api/documents/{document}/share", json={"shared": False}, actor=READER
    )
    assert response.status_code == 404


async def test_a_chat_draws_on_what_its_background_run_did(site, model, eventually):
    def reply(request):
        is_run, results = "mark_finished" in str(request["tools"]), request["messages"][-1]["role"] == "tool"
        if is_run:
            return call("mark_finished", final_message="It is high.") if results else SALARIES
        return "Started." if results else call("spawn_background_agent", goal="Find the top")

    model.default = reply
    chat, sharing = await shared_chat(site)

    async def has_reported():
        return "It is high." in (await chat.get("/markdown")).text

    await eventually(has_reported)
    assert (await visit(site, sharing)).status_code == 403


@pytest.mark.parametrize(("table", "status"), [("vendors", 200), (None, 403)])
async def test_a_report_draws_on_the_tables_that_it_profiles(site, model, table, status):
    model.default = call("mark_finished", final_message="Nothing more.")
    started = await site.datasette.client.post(
        "/-/agent/api/explore", json={"database": "data", "table": table}, actor=BOSS
    )
    page = await visit(site, await share(site, f"/api/documents/{started.json()['report_id']}"))
    assert page.status_code == status
    assert ("Report on" in page.text) == (status == 200)


async def test_a_value_in_a_reports_own_rows_is_no_trace_of_another_table(make_site, model, eventually):
    script = """create table salaries (city text); insert into salaries values ('Lisbon');
                create table orders (city text); with n(i) as (select 1 union all select i + 1 from n limit 99)
                insert into orders select iif(i < 50, 'Town ' || i, 'Lisbon') from n"""
    site = await make_site(script, hide=["salaries"], grant=["datasette-agent-explore"])
    await eventually(lambda: catalog_of(site.datasette).facts("data", "salaries"))
    model.will(call("append_to_report", markdown_content="Nothing unusual."))
    model.default = call("mark_finished", final_message="Nothing more.")
    started = await site.datasette.client.post(
        "/-/agent/api/explore", json={"database": "data", "table": "orders"}, actor=BOSS
    )
    await eventually(lambda: len(model.requests) > 1)
    sharing = await share(site, f"/api/documents/{started.json()['report_id']}")
    assert sharing["tables"] == [["data", "orders"]] and "Lisbon" in (await visit(site, sharing)).text
