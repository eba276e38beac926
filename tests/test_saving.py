import asyncio

import pytest

from datasette_agent.storage import state_file
from datasette_agent.testing import call

ANA = {"id": "ana"}
SQL = "select name from vendors where country = :country"


@pytest.fixture
async def site(make_site):
    return await make_site(grant=["store-query"], hide=["salaries"])


async def propose(site, actor="ana", **arguments):
    site.model.will(call("save_query", **{"database": "data", "name": "by_country", "sql": SQL, **arguments}))
    chat = await site.chat(actor)
    return chat, await chat.send("save it")


async def run(site, actor=ANA):
    return await site.datasette.client.get("/data/by_country.json?country=Brazil&_shape=arrayfirst", actor=actor)


async def test_a_saved_query_is_private_and_outlives_restarts_with_its_later_changes(site):
    chat, turn = await propose(site)
    assert "Form fields: country" in turn.first("question")["html"] and (await run(site)).status_code == 404
    [saved] = (await chat.answer(turn.first("question"), True)).results
    assert (saved["url"], saved["is_private"], saved["parameters"]) == ("/data/by_country", True, ["country"])
    await site.restart()
    assert (await run(site)).json() == ["Acme"] and (await run(site, {"id": "ben"})).status_code == 403
    update = {"update": {"sql": SQL.replace("name", "id")}}
    await site.datasette.client.post("/data/by_country/-/update", json=update, actor=ANA)
    await site.restart()
    assert (await run(site)).json() == [1]
    await site.datasette.client.post("/data/by_country/-/delete", json={}, actor=ANA)
    await site.restart()
    assert (await run(site)).status_code == 404


@pytest.mark.parametrize("first", ["serve", "plain"])
@pytest.mark.usefixtures("state")
async def test_sites_that_share_a_state_file_share_their_queries(make_site, shop_file, state_url, eventually, first):
    async def start(kind):
        # `datasette agent serve` has the state file as its internal database; the other commands have a temporary one.
        return await make_site(grant=["store-query"], internal=str(state_file(shop_file)) if kind == "serve" else None)

    async def save(site, sql):
        query = {"database": "data", "name": "by_country", "sql": sql}
        return (await (await site.chat()).stream("/save-query", query)).results[0]

    async def all_answer(expected):
        responses = [await run(site) for site in sites]
        return all(
            (response.status_code if response.is_error else response.json()) == expected for response in responses
        )

    sites = [await start(first)]
    assert (await save(sites[0], "select 1"))["ok"]
    # Datasette's first migration of a file fails, without waiting, if the end of that turn is being written.
    held = "select 1 from datasette_agent_conversations where holder is not null"
    await eventually(lambda: state_url or not sites[0].sql(held, state_file(shop_file)))
    sites += [await start("plain" if first == "serve" else "serve"), await start("plain")]
    assert await all_answer([1])
    for site in sites:
        assert "taken" in (await save(site, "select 99"))["error"]
        assert (await run(site, {"id": "ben"})).status_code == 403
    await sites[1].datasette.client.post("/data/by_country/-/update", json={"update": {"sql": "select 2"}}, actor=ANA)
    await eventually(lambda: all_answer([2]))
    await sites[0].datasette.client.post("/data/by_country/-/delete", json={}, actor=ANA)
    await eventually(lambda: all_answer(404))
    results = await asyncio.gather(*(save(site, f"select {number}") for number, site in enumerate(sites)))
    [winner] = [number for number, result in enumerate(results) if result["ok"]]
    await eventually(lambda: all_answer([winner]))
    for site in sites:
        await site.restart()
    assert await all_answer([winner])


@pytest.mark.usefixtures("state")
async def test_a_configured_query_hides_a_saved_one_and_does_not_replace_it(make_site, site):
    await (await site.chat()).stream("/save-query", {"database": "data", "name": "by_country", "sql": SQL})
    configured = await make_site(config={"databases": {"data": {"queries": {"by_country": "select 5"}}}})
    await configured.restart()
    await site.restart()
    assert ((await run(configured)).json(), (await run(site)).json()) == ([5], ["Acme"])


async def test_no_means_no(site):
    chat, turn = await propose(site)
    assert (await chat.answer(turn.first("question"), False)).results[0]["cancelled"]
    assert (await run(site)).status_code == 404


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"name": "vendors"}, "taken"),
        ({"name": "a/b"}, "no dot, slash"),
        ({"sql": "select nope from vendors"}, "no such column"),
        ({"sql": "select * from salaries"}, "no such table"),
        ({"sql": "delete from vendors"}, "Permission denied"),
    ],
)
async def test_the_user_is_not_asked_about_what_cannot_be_saved(site, arguments, problem):
    _, turn = await propose(site, **arguments)
    assert turn.all("question") == [] and turn.results[0]["ok"] is False and problem in turn.results[0]["error"]


async def test_write_sql_is_saved_and_not_run(make_site):
    site = await make_site(grant=["store-query", "execute-write-sql", "delete-row"])
    chat, turn = await propose(site, sql="delete from vendors where id = :id")
    assert (await chat.answer(turn.first("question"), True)).results[0]["is_write"]
    assert site.sql("select count(*) from vendors") == [(2,)]


async def test_the_save_button_needs_no_model_but_does_need_the_permission(make_site):
    site = await make_site(config={"permissions": {"store-query": ANA}})
    query = {"database": "data", "name": "by_country", "sql": SQL}
    assert "Permission denied" in (await (await site.chat("ben")).stream("/save-query", query)).results[0]["error"]
    assert (await (await site.chat()).stream("/save-query", query)).results[0]["ok"]
    assert (await run(site)).json() == ["Acme"] and site.model.requests == []


@pytest.mark.parametrize("by_model", [False, True])
async def test_a_parameter_that_was_a_number_stays_one(site, by_model):
    sql = """select name, id / :half as share, ':least' as note from vendors where country != :country
             group by name having sum(id) >= :least order by id limit :most"""
    values = {"half": 2.0, "country": "007", "least": 1, "most": 1}
    site.model.will(call("sql_query", database="data", sql=sql, params=values), "One.")
    chat, query = await site.chat(), {"database": "data", "name": "big", "sql": sql}
    assert (await chat.send("Which?")).results[0]["rows"] == [["Acme", 0.5, ":least"]]
    if by_model:
        site.model.will(call("save_query", **query | {"sql": " ".join(sql.split()) + ";"}))
        question = (await chat.send("Save it")).first("question")
        assert "(:least + 0)" in question["html"] and "!= :country" in question["text"]
    turn = await (chat.answer(question, True) if by_model else chat.stream("/save-query", query))
    assert turn.results[0]["parameters"] == list(values)
    saved = await site.datasette.client.get("/data/big.json?half=2&country=007&least=1&most=1", actor=ANA)
    assert saved.json()["rows"] == [{"name": "Acme", "share": 0.5, "note": ":least"}]
