import json

import pytest
from datasette.permissions import PermissionSQL

from datasette_agent.testing import call

SECRETS = """
create table people (id integer primary key, name text, grade_id references "pay grades");
create table "pay grades" (id integer primary key, pay integer, title text);
create index by_name on people (name);
create index by_pay on "pay grades" (pay);
create view headcount as select count(*) as n from "pay grades";
create view all_names as select name from people;
create virtual table grade_search using fts5(title, content="pay grades");
create virtual table docs using fts5(body);
insert into people values (1, 'Ada', 1);
insert into "pay grades" values (1, 987654, 'Chief Wizard');
insert into grade_search (grade_search) values ('rebuild');
insert into docs values ('about pay grades');
analyze;
"""


@pytest.fixture
async def site(make_site):
    return await make_site(SECRETS, hide=["pay grades", "all_names"])


@pytest.mark.parametrize(
    "template",
    [
        'select * from "{}"',
        "select count(*) from [{}]",
        "select * from main.`{}`",
        "select * from '{}'",
        'select 1 from people join "{}" using (id)',
        'select 1 from (select 987654 as pay) natural join "{}"',
        'with headcount as (select pay from "{}") select * from headcount',
        'select nonsense from "{}"',
        'select 1 where (1, 2, 3) in "{}"',
    ],
)
async def test_a_hidden_table_is_like_one_that_does_not_exist(site, template):
    hidden, absent = [(await site.query(template.format(name)))["error"] for name in ("PAY GRADES", "PAY GRUDGE")]
    assert hidden == absent.replace("GRUDGE", "GRADES")
    assert hidden.startswith("no such table")


@pytest.mark.parametrize(
    "sql",
    [
        "select * from sqlite_master",
        "select 1 from (select 'x' as name) natural join SQLITE_SCHEMA",
        "select * from pragma_table_info('pay' || ' grades')",
        "select * from dbstat",
        "select * from 'dbstat'",
        "select * from -- like\n'dbstat'",
        "select * from -- as\ndbstat",
        "select 'a like ' from dbstat ''",
        "select 1 as pragma_x from sqlite_master as dbstat",
        'select 1 from "pay grades" indexed by by_pay',
        "select * from sqlite_stat1",
        "select * from grade_search",
        "select * from grade_search_data",
        "select * from all_names",
    ],
)
async def test_no_side_doors(site, sql):
    assert "error" in await site.query(sql)


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("select name, 'pay grades' from people indexed by by_name where name = 'Ada'", [["Ada", "pay grades"]]),
        ("select 1 as pragma_x from people where name not like '%dbstat%'", [[1]]),
        ("select n, 'pay grades' from headcount", [[1, "pay grades"]]),
        ('with "pay grades" as (select 3 as n) select n from "pay grades"', [[3]]),
        ("select body from docs where docs match 'pay grades' order by rank", [["about pay grades"]]),
    ],
)
async def test_what_is_visible_still_works(site, sql, rows):
    assert (await site.query(sql))["rows"] == rows


async def test_nothing_hidden_reaches_the_model(site, eventually):
    async def boss_is_told():
        return "Chief Wizard" in await site.prompt("What does the chief wizard earn?", "boss")

    await eventually(boss_is_told)
    assert (await site.query('select pay from "pay grades"', "boss"))["rows"] == [[987654]]
    site.model.requests.clear()
    calls = [("list_databases_and_tables", {}), ("search", {"query": "chief wizard title"})]
    calls += [("describe_table", {"database": "data", "table": name}) for name in ("people", "headcount", "pay grad")]
    calls += [
        ("sql_query", {"database": "data", "sql": sql}) for sql in ("select pay from people", "select * from pay")
    ]
    site.model.will(*(call(name, **arguments) for name, arguments in calls))
    await (await site.chat()).send("What does the chief wizard earn?")
    told = json.dumps(site.model.requests).replace("about pay grades", "")
    assert [word for word in ("pay grades", "Wizard", "987654", "all_names", "grade_search") if word in told] == []


async def test_a_permission_revoked_in_a_turn_stops_its_next_query(make_site, plugin):
    revoked = []

    def permission_resources_sql(action):
        if revoked and action == "view-table":
            return PermissionSQL("select 'data' as parent, 'vendors' as child, 0 as allow, 'gone' as reason")
        return None

    def revoke_and_query(request):
        revoked.append(True)
        return call("sql_query", database="data", sql="select id from vendors")

    plugin(permission_resources_sql)
    site = await make_site()
    site.model.will(call("sql_query", database="data", sql="select count(*) from vendors"), revoke_and_query)
    chat = await site.chat()
    before, after = (await chat.send("Which vendors are in Norway?")).results
    assert before["rows"] == [[2]] and "no such table" in after["error"]
    assert "'Norway'" in json.dumps(site.model.requests[0])
    await chat.send("And now?")
    assert "'Norway'" not in json.dumps(site.model.requests[-1])


async def test_sql_needs_execute_sql_and_describing_does_not(make_site):
    config = {"databases": {"data": {"allow_sql": False}, "other": {"allow": {"id": "*"}}}}
    site = await make_site(config=config, others={"other": "create table t (a)"})
    assert "execute-sql" in (await site.query("select 1"))["error"]
    assert [d["database_name"] for d in (await site.use("list_databases_and_tables"))["databases"]] == ["other"]
    assert (await site.use("describe_table", database="data", table="vendors"))["primary_key"] == ["id"]


async def test_a_hidden_database_is_like_one_that_does_not_exist(make_site):
    site = await make_site(config={"databases": {"vault": {"allow": False}}}, others={"vault": "create table t (a)"})
    assert await site.query("select 1", database="vault") == {
        "error": "no such database: vault.",
        "available_databases": ["data"],
    }


async def test_crossdb_obeys_the_rules_of_each_database(make_site):
    others = {"vault": "create table gold as select 5 as n"}
    site = await make_site(
        config={"databases": {"vault": {"allow": False}}}, others=others, hide=["salaries"], crossdb=True
    )
    assert (await site.query("select count(*), 'gold' from data.vendors", database="_memory"))["rows"] == [[2, "gold"]]
    for table in ("data.salaries", "salaries", "vault.gold", "gold"):
        assert "no such table" in (await site.query(f"select * from {table}", database="_memory"))["error"]
