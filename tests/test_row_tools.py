"""The CRUD tools inside Datasette."""

import json

import pytest

from datasette_agent.data.catalog import catalog_of
from datasette_agent.testing import call

ROW_TOOLS = {"db_read", "db_create", "db_update", "db_delete"}
NO_SQL = {"allow_sql": False}


async def offered(site):
    await site.prompt("hi")
    return {tool["function"]["name"] for tool in site.model.requests[-1]["tools"]}


async def approved(site, tool, **arguments):
    site.model.will(call(tool, **arguments))
    chat = await site.chat()
    question = (await chat.send("go")).first("question")
    return chat, (await chat.answer(question, True)).results[0]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"grant": ["insert-row"]}, set()),
        ({"config": NO_SQL}, {"db_read"}),
        ({"config": NO_SQL, "grant": ["update-row"]}, {"db_read", "db_update"}),
        ({"settings": {"crud": True}, "grant": ["insert-row", "update-row", "delete-row"]}, ROW_TOOLS),
    ],
)
async def test_who_is_offered_them(make_site, options, expected):
    assert await offered(await make_site(**options)) & ROW_TOOLS == expected


async def test_reading_without_the_right_to_run_sql(make_site):
    site = await make_site(config=NO_SQL, hide=["salaries"], settings={"crud": {"max_rows": 2}})
    assert "payments(id integer pk" in await site.prompt("hi") and "sql_query" not in await offered(site)
    await site.use(
        "db_read",
        table="Payments",
        filter="id %% 50 == 0 | amount == max(amount, na.rm = TRUE)",
        columns=["id"],
        order="desc(id)",
    )
    assert site.model.results == [{"rows": [{"id": 120}, {"id": 100}], "total": 3, "truncated": True}]
    assert (await site.use("db_read", table="vendors", filter="grepl('^B.r', name)"))["total"] == 1
    assert (await site.use("db_read", table="salaries"))["error"] == "no such table: salaries."
    assert "error" in await site.use("db_read", table="vendors", filter="id == 1; drop table vendors")


async def test_each_write_needs_its_own_permission_and_can_be_undone(make_site):
    tables = {"vendors": {"permissions": dict.fromkeys(["insert-row", "update-row"], True)}}
    site = await make_site(config=NO_SQL | {"databases": {"data": {"tables": tables}}})
    assert (await approved(site, "db_create", table="vendors", values='{"name": "Cedar"}'))[1]["key"] == {"id": 3}
    chat, result = await approved(
        site, "db_update", table="vendors", filter="tolower(name) != 'acme'", values={"country": None}
    )
    assert (result["count"], result["effect"]) == (2, ["vendors: 1 row changed"])
    await chat.answer((await chat.send("/undo")).first("question"), True)
    assert site.sql("select country from vendors") == [("Brazil",), ("Norway",), (None,)]
    assert "need delete-row" in (await site.use("db_delete", table="vendors", filter="id == 1"))["error"]
    assert (
        "need update-row"
        in (await site.use("db_update", table="payments", filter="id == 1", values={"amount": 0}))["error"]
    )
    assert (
        "needs a filter" in (await site.use("db_update", table="vendors", filter="TRUE", values={"name": "x"}))["error"]
    )


async def test_a_table_that_one_may_add_to_but_not_view(make_site):
    site = await make_site(config=NO_SQL, hide=["salaries"], grant=["insert-row", "delete-row"])
    assert (await approved(site, "db_create", table="salaries", values={"pay": 1}))[1]["ok"]
    assert "no such table" in (await site.use("db_delete", table="salaries", filter="pay > 5"))["error"]


async def test_what_the_setting_leaves_out_stays_out(make_site, eventually):
    crud = {"tables": ["vendors", "other.payments"], "exclude": ["vendors.country"]}
    site = await make_site(config=NO_SQL, settings={"crud": crud}, others={"other": "create table vendors (a)"})
    await eventually(catalog_of(site.datasette)._caught_up.is_set)
    assert "several databases" in (await site.use("db_read", table="vendors"))["error"]
    assert (await site.use("db_read", table="data.vendors"))["rows"][0] == {"id": 1, "name": "Acme"}
    await site.use("search", query="brazil")
    assert [word for word in ("country", "Brazil", "amount") if word in json.dumps(site.model.requests)] == []
    assert "error" in await site.use("db_read", table="vendors", database="data", filter="country == 'Brazil'")
    assert "no such table" in (await site.use("db_read", table="payments"))["error"]
