import json
import re

import pytest

from datasette_agent.builtin.charts.blocks import charts_in
from datasette_agent.data.profile import columns
from datasette_agent.testing import call

ANA = {"id": "ana"}
FLAWED = """
create table customers (id integer primary key, email text, city text, fax text);
create table orders (order_id integer, customer_id integer, amount, placed text, note text);
create table secrets (customer_id integer, "odd ""name|" text);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 400)
insert into customers select i, 'c' || i || '@example.com', iif(i % 2, 'São Paulo', 'Oslo'), null from n;
insert into orders
select id, id, id * 2.5, date('2023-01-01', id || ' days'), iif(id % 4, null, '<b>*rush*</b>') from customers;
insert into secrets values (1, 'A+'), (2, 'A-');
"""
PLANTED = """
update customers set email = 'c1@example.com' where id = 2;
update customers set city = 'sao paulo ' where id = 333;
update orders set customer_id = 999 where order_id in (5, 6);
update orders set amount = 'n/a' where order_id = 333;
insert into orders select * from orders where order_id = 1;
"""
NO_MODEL = {"plugins": {"datasette-llm": {"default_model": None}}}


@pytest.fixture
def explore(make_site, eventually):
    async def start(script, body=None, **options):
        site = await make_site(script, grant=["datasette-agent-explore"], **options)
        started = await site.datasette.client.post(
            "/-/agent/api/explore", json={"database": "data", **(body or {})}, actor=ANA
        )
        site.report = started.json()["report_id"]
        site.get = lambda path, actor=ANA: site.datasette.client.get(f"/-/agent{path.format(site.report)}", actor=actor)

        async def ended():
            report = (await site.get("/api/explore/{}")).json()
            return report["agent_status"] not in ("pending", "running") and report

        return site, await eventually(ended)

    return start


def flaws(report):
    section = report["content"].partition("## Things to check")[2].partition("## Profile")[0]
    return re.findall(r"^- (.*)\. \[q\d+\]$", section, re.M)


@pytest.mark.parametrize("sample_rows", [50_000, 200])
async def test_the_profile_finds_each_planted_flaw_without_a_model(explore, monkeypatch, sample_rows):
    monkeypatch.setattr(columns, "SAMPLE_ROWS", sample_rows)
    _, report = await explore(FLAWED + PLANTED, config=NO_MODEL)
    sampled = sample_rows == 200
    assert flaws(report) == [
        "**customers.email** looks like a key, but repeats 1 value, such as “c1@example.com”",
        "**orders.order_id** looks like a key, but repeats 1 value, such as 1",
        "**orders.customer_id** has 2 rows with no match in customers, such as 999",
        "**orders.amount** mixes types: number in 400 rows (such as 2.5) and text in 1 row (such as “n/a”)",
        *["**orders** has copies of 1 whole row"] * (not sampled),
        "**customers.city** spells 1 value in more than one way: “São Paulo” and “sao paulo ”",
        "**customers.fax** is empty or blank",
    ]
    assert ("come from a sample" in report["content"]) == sampled and report["agent_status"] == "completed"
    assert "| placed | text |  | " in report["content"] and "2023-01-02 to 2024-02-05" in report["content"]


async def test_clean_data_has_no_flaws_and_hidden_tables_are_left_out(explore):
    _, report = await explore(FLAWED, config=NO_MODEL, hide=["customers"])
    assert flaws(report) == [] and "customers" not in report["content"] and "Not " not in report["content"]
    assert "| amount |  |  | 400 | 2.50 to 1,000, mean 501.25 ████████ " in report["content"]


async def test_findings_cite_queries_that_were_run_and_keep_their_rows(explore, model):
    def finding(request):
        return call("append_to_report", markdown_content=f"## Total\n\nIt is 200,500. {model.results[0]['cite']}")

    model.will(
        call("sql_query", database="data", sql="select sum(amount) as total from orders"),
        finding,
        call("append_to_report", markdown_content="Made up: 7. [q9999]"),
        call("mark_finished", final_message="Over."),
    )
    site, report = await explore(FLAWED, {"table": "ORDERS", "extra_prompt": "Mind the totals"})
    assert "Mind the totals" in (opening := model.requests[0]["messages"][1]["content"]) and "| placed |" in opening
    assert (
        report["content"].index("## Total") < report["content"].index("## Profile")
        and "Made up" not in report["content"]
    )
    assert (
        model.results[1] == {"status": "appended", "report_id": site.report} and "[q9999]" in model.results[2]["error"]
    )
    site.sql("delete from orders where order_id > 1")
    query = f"/api/explore/{{}}/queries/{model.results[0]['cite'][2:-1]}"
    again = await site.datasette.client.post(f"/-/agent{query.format(site.report)}/run", actor=ANA)
    assert "[[200500.0]]" in (await site.get(query)).json()["output"] and "[[2.5]]" in again.json()["output"]
    for extension, total in (("md", "| 200500.0 |"), ("html", "<td>200500</td>")):
        exported = (await site.get(f"/explore/report/{{}}.{extension}")).text
        assert "select sum(amount)" in exported and total in exported and "<b>*" not in exported
    assert "src=" not in exported and "&lt;b&gt;*rush*" in exported
    for path in (query, "/api/explore/{}", "/explore/report/{}", "/explore/report/{}.html"):
        assert (await site.get(path, {"id": "ben"})).status_code == 403


async def test_the_explorer_needs_only_its_own_permission(explore):
    site, _ = await explore(FLAWED, config=NO_MODEL | {"permissions": {"datasette-agent": False}})
    paths = ["/explore/data", "/explore/data/orders", "/explore/report/{}", "/api/documents/{}", "/explore/data/no", ""]
    assert [(await site.get(path)).status_code for path in paths] == [200, 200, 200, 200, 404, 403]
    assert site.report in (await site.get("/explore/data")).text
    for page, link in (("/data", "/-/agent/explore/data"), ("/data/orders", "/-/agent/explore/data/orders")):
        assert f'"{link}"' in (await site.datasette.client.get(page, actor=ANA)).text
        assert link not in (await site.datasette.client.get(page)).text


@pytest.mark.parametrize(("table", "column"), [("block", "size"), ("readings", "n")])
async def test_a_table_is_sampled_whatever_its_names(explore, monkeypatch, table, column):
    monkeypatch.setattr(columns, "SAMPLE_ROWS", 200)
    _, report = await explore(
        f"{FLAWED} create table {table} as select id as {column} from customers", {"table": table}, config=NO_MODEL
    )
    assert "come from a sample" in report["content"] and f"| {column} |" in report["content"]


async def test_a_report_that_profiled_nothing_does_not_call_the_data_clean(explore):
    script = "create view broken as select abs(-9223372036854775807 - 1) as n"
    _, report = await explore(script, {"table": "broken"}, config=NO_MODEL)
    assert "nothing was checked" in report["content"] and "checks found no" not in report["content"]


async def test_grouped_citations_are_checked_and_linked(explore, model):
    model.will(
        call("append_to_report", markdown_content="Real. [q1, q2] [Q1; 2 and q3] [q1-q3]"),
        call("append_to_report", markdown_content="Made up. [q1, q9999]"),
        call("mark_finished", final_message="Over."),
    )
    site, report = await explore(FLAWED)
    assert "Real. [q1] [q2] [q1] [q2] [q3] [q1] - [q3]" in report["content"] and "Made up" not in report["content"]
    assert "warning" not in model.results[0] and "[q9999]" in model.results[1]["error"]
    assert "Real. [q1](#q1) [q2](#q2)" in (await site.get("/explore/report/{}.md")).text


async def test_charts_are_checked_before_they_are_added_and_reach_both_exports(explore, model):
    def finding(y):
        sql = "select city, count(*) as n from customers group by 1"
        chart = {"database": "data", "sql": sql, "chart_type": "barY", "x": "city", "y": y, "title": "Cities"}
        return call(
            "append_to_report", markdown_content=f"[Even](/data/customers). [q1]\n\n```chart\n{json.dumps(chart)}\n```"
        )

    model.will(finding("count"), finding("n"), call("mark_finished", final_message="Over."))
    site, report = await explore(FLAWED)
    assert "Nothing was added. Chart 1 cannot be drawn: y: the query has no column count" in model.results[0]["error"]
    assert [chart["title"] for chart in charts_in(report["content"])] == ["Rows of orders by month of placed", "Cities"]
    markdown, html = [(await site.get(f"/explore/report/{{}}.{extension}")).text for extension in ("md", "html")]
    assert "| 2023-02 | 28 |" in markdown and "| Oslo | 200 |" in markdown
    assert html.count('<figure class="agent-chart"') == 2 and "<td>Oslo</td><td>200</td>" in html
    assert '<a href="http://localhost/data/customers">' in html and '<a href="#q1">' in html


@pytest.mark.parametrize("with_values", [True, False])
async def test_a_profile_keeps_secrets_and_heeds_values_in_prompt(make_site, model, eventually, with_values):
    script = "create table staff (name, password); insert into staff values ('Quill', 'hunter'), ('Quill', 'hunter')"
    site = await make_site(script, grant=["datasette-agent-explore"], settings={"values_in_prompt": with_values})
    model.default = call("mark_finished", final_message="Done.")
    client, actor = site.datasette.client, {"id": "ana"}
    report = (await client.post("/-/agent/api/explore", json={"database": "data"}, actor=actor)).json()["report_id"]
    sent = str(await eventually(lambda: model.requests))
    exported = (await client.get(f"/-/agent/explore/report/{report}.md", actor=actor)).text
    assert "hunter" not in sent + exported and ("Quill" in sent) == with_values
    assert "Quill" in exported and "copies of 1 whole row" in exported
