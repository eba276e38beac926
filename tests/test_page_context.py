import html
import re
import sqlite3
from contextlib import closing

import pytest

from datasette_agent.internals.datasette import has_column_objects

ANA = {"id": "ana"}
ODD = "create table [a/b c] (k text, n integer, primary key (k, n)); insert into [a/b c] values ('x,''y', 1), ('z', 2);"


@pytest.fixture
async def site(make_site):
    query = {"title": "By country", "sql": "select name from vendors where country = :country"}
    config = {"databases": {"data": {"queries": {"by-country": query}}}}
    site = await make_site(hide=["salaries"], config=config, settings={"schema_characters": 100})
    with closing(sqlite3.connect(site.files[0])) as connection:
        connection.executescript(ODD)
    return site


async def told(site, page):
    await (await site.chat()).stream("/stream", {"message": "Sum these up", "page": page})
    return site.model.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("page", "rows"),
    [
        ("/data/vendors", [(1, "Acme", "Brazil"), (2, "Birch", "Norway")]),
        ("/data/payments?amount__gt=177&_sort_desc=id&_size=1&_facet=vendor_id", [(120, 1, 180), (119, 2, 178.5)]),
        ("/data/vendors?_where=id+%3E+1&name__contains=%27", []),
        ("/data/vendors?country__in=Norway,Peru&_col=name", [(2, "Birch")]),
        ("/data/vendors/2", [(2, "Birch", "Norway")]),
        ("/data/a~2Fb+c/x~2C~27y,1", [("x,'y", 1)]),
        ("/data/-/query?sql=select+name+from+vendors+where+country+%3D+:c&c=Brazil", [("Acme",)]),
        ("/data/by-country?country=Norway", [("Birch",)]),
    ],
)
async def test_the_model_gets_sql_for_the_rows_of_the_page(site, page, rows):
    shown = await site.datasette.client.get(page, actor=ANA)
    link = html.unescape(re.search(r'href="(/-/agent\?page=[^"]+)"', shown.text)[1])
    boot = re.search(r'"page": \{"label": .*?"path": "(.*?)"', (await site.datasette.client.get(link, actor=ANA)).text)
    context = await told(site, boot[1].encode().decode("unicode_escape"))
    assert site.sql(re.search(r"otherwise:\n(.*)\n</context>", context, re.S)[1]) == rows


async def test_the_pages_table_is_described_although_the_message_does_not_name_it(site):
    assert "payments(id" in await told(site, "/data/payments")


@pytest.mark.parametrize(
    "page", ["/data/salaries", "/data/salaries/1", "/", "/-/plugins", "//data", "http://x/data", "\ud800"]
)
async def test_other_pages_and_hidden_ones_add_nothing(site, page):
    body = ('{"message": "Sum these up", "page": "%s"}' % page.encode("unicode_escape").decode()).encode()  # noqa: UP031
    await site.datasette.client.post(f"/-/agent/{(await site.chat()).id}/stream", content=body, actor=ANA)
    assert "asking from" not in site.model.requests[-1]["messages"][-1]["content"]


async def test_a_filter_that_cannot_be_carried_is_an_error_and_never_dropped(site):
    response = await (await site.chat()).post("/stream", {"message": "Sum", "page": "/data/vendors?_where=nope"})
    assert response.status_code == 400 and "filters" in response.json()["error"]


async def test_completion_lists_only_visible_tables(site):
    tables = (await site.datasette.client.get("/-/agent/api/tables", actor=ANA)).json()["tables"]
    assert sorted(tables) == [
        ["data", "a/b c", '"a/b c"'],
        ["data", "payments", "payments"],
        ["data", "vendors", "vendors"],
    ]


async def test_every_row_that_datasette_links_to_is_the_row_that_the_model_gets(site):
    site.sql("create table odd (id primary key, n)")
    site.sql("insert into odd values ('i:7', 1), (7, 2), (x'01ff', 3), (1.5, 4)")
    links = re.findall(r'href="(/data/odd/[^"-][^"]*)"', (await site.datasette.client.get("/data/odd", actor=ANA)).text)
    pages = [
        link for link in links if "." not in link and (await site.datasette.client.get(link, actor=ANA)).is_success
    ]
    found = [site.sql(re.search(r"otherwise:\n(.*)\n</context>", await told(site, page))[1]) for page in set(pages)]
    assert sorted(n for [(_, n)] in found) == ([1, 2, 3, 4] if has_column_objects() else [1])


@pytest.mark.parametrize("key", ["9", "1/-/update", "1?x=", "..", "%2e%2e", "~", "1#", "\n", ""])
async def test_a_row_that_does_not_exist_is_no_error(site, key):
    assert "Sum these up" in await told(site, f"/data/vendors/{key}")
