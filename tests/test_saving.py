import pytest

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
