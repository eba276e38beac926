import json
import textwrap

import pytest

from datasette_agent.builtin import TOOLS
from datasette_agent.builtin.charts.blocks import MOST_CHARTS, arguments_of, charts_in, draw_blocks
from datasette_agent.builtin.charts.tool import RENDER_CHART
from datasette_agent.builtin.markdown_text import fenced_json
from datasette_agent.data.errors import DataError
from datasette_agent.testing import call
from datasette_agent.web.markdown import with_chart_tables
from datasette_agent.web.standalone import chart_html, markdown_html, page, text_html

TOTALS = {
    "database": "data",
    "sql": "select name, sum(amount) as total from payments join vendors on vendors.id = vendor_id group by 1",
    "chart_type": "barY",
    "x": "name",
    "y": "total",
}


@pytest.fixture(autouse=True)
def registered(plugin):
    if RENDER_CHART not in TOOLS:
        plugin(tools=[RENDER_CHART])


def block(**changes):
    return fenced_json(TOTALS | changes, "chart")


async def test_a_stored_chart_becomes_a_page_whose_text_stays_text(site):
    result = await site.use("render_chart", **TOTALS, title="</figure><script>alert(1)</script>")
    html = page("<b>", chart_html(result))
    assert "<td>Acme</td><td>5490.0</td>" in html and "script-src 'sha256-" in html
    assert "<script>alert" not in html and "<b>" not in html


async def test_a_block_is_drawn_with_the_rights_of_its_reader(make_site):
    site = await make_site(hide=["salaries"])
    text = block(sql="select person as name, pay as total from salaries")
    assert [given["x"] for given in charts_in(f"{text}\n\n```chart\n{{\n```")] == ["name"]
    assert "987654" in await markdown_html(site.datasette, {"id": "boss"}, text)
    html = page("Pay", await markdown_html(site.datasette, {"id": "ana"}, text))
    assert "no such table: salaries" in html and "987654" not in html and "<script" not in html


async def test_the_model_sees_a_few_rows_and_hears_what_was_cut_or_left_out(make_site):
    site = await make_site(settings={"max_rows": 100})
    result = await site.use("render_chart", **TOTALS | {"x": "NAME", "x_label": "Vendor"})
    assert result["_chart"] == {"type": "barY", "x": 0, "y": 1, "x_label": "Vendor"}
    assert site.model.results[-1]["rows"] == [["Acme", 5490.0], ["Birch", 5400.0]]
    sql = "select iif(id > :few, amount, 'n/a') as amount from payments"
    result = await site.use(
        "render_chart", database="data", sql=sql, params={"few": 3}, chart_type="dot", x="amount", y="amount"
    )
    seen = site.model.results[-1]
    assert len(result["_rows"]) == 100 and "rows" not in seen and "only some rows" in seen["status"]
    assert seen["total_rows"] == 120 and "3 rows in which amount is NULL or not a number" in seen["warning"]


async def test_rows_that_are_cut_are_never_added_up(make_site):
    site = await make_site(settings={"max_rows": 100})
    sql = "select vendor_id as name, amount as total from payments"
    for kind in ("barX", "barY", "areaY", "waffleY", "histogram"):
        assert (
            "Aggregate in SQL" in (await site.use("render_chart", **TOTALS | {"sql": sql, "chart_type": kind}))["error"]
        )
    [output] = (await draw_blocks(site.datasette, None, block(sql=sql))).values()
    assert "more than the 100 rows" in output["error"]


async def test_a_chart_has_more_rows_than_a_table_and_bars_may_name_their_axes_either_way(make_site):
    site = await make_site("chinook")
    sql = "select Name as name, Bytes as total from Track"
    result = await site.use("render_chart", **TOTALS | {"sql": sql, "chart_type": "dot"})
    assert len(result["_rows"]) == 3503 and not result["truncated"]
    result = await site.use("render_chart", **TOTALS | {"sql": sql, "chart_type": "barX", "x_label": "Track"})
    assert result["_chart"] == {"type": "barX", "x": 1, "y": 0, "y_label": "Track"}


async def test_the_model_hears_what_is_wrong(make_site):
    site = await make_site(hide=["salaries"])
    for changes, expected in [
        ({"y": "totl"}, "y: the query has no column totl. Did you mean total?"),
        ({"color": "mauve"}, "not a colour"),
        ({"y": None}, "A barY chart needs y."),
        ({"chart_type": "line", "y": "name"}, "y must be a column of numbers, but name holds text such as 'Acme'"),
        ({"sql": "select 'a' as name, null as total"}, "holds only NULL"),
        ({"sql": "select 'a' as name, 1 as total, 2 as total"}, "2 columns are called total"),
        ({"sql": "select 'a' as name, 1 as total where 0"}, "no rows"),
        ({"sql": "select id, 1 as name, amount as total from payments", "facet": "id"}, "120 values; the limit is 12"),
        ({"sql": "select person as name, pay as total from salaries"}, "no such table: salaries"),
        ({"sql": "delete from payments"}, "only reads"),
        ({"chart_type": "pie"}, "histogram"),
        ({"chart_type": "histogram", "x": "total", "weight": "name"}, "name must hold a count in every row"),
        ({"colour": "name"}, "colour"),
    ]:
        assert expected in (await site.use("render_chart", **TOTALS | changes))["error"], changes


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("{", "must be JSON"),
        ("[]", "must be a JSON object"),
        ('{"sql": 1}', "sql must be text"),
        ('{"type": "barY"}', "Did you mean chart_type?"),
        ('{"sql": "select 1"}', "needs database, chart_type, x"),
        (json.dumps(TOTALS | {"chart_type": "pie"}), "chart_type must be one of"),
    ],
)
def test_a_malformed_block_says_why(content, expected):
    with pytest.raises(DataError, match=expected):
        arguments_of(content)


async def test_a_document_warns_of_each_new_block_that_is_wrong_and_draws_for_its_owner(site):
    def edit(old, new):
        return lambda _: call(
            "document", command="str_replace", id=site.model.results[0]["id"], old_str=old, new_str=new
        )

    text = f"Intro\n\n{block()}\n\n{block(y='sum')}"
    site.model.will(call("document", command="create", content=text), edit("Intro", "Start"), edit('"sum"', '"no"'))
    made, reworded, broken = (await (await site.chat()).send("go")).results
    assert made["warning"] == "Chart 2 cannot be drawn: y: the query has no column sum. Its columns are name, total."
    assert "warning" not in reworded and "no column no" in broken["warning"]

    def draw(sql):
        block = json.dumps(TOTALS | {"sql": sql})
        return site.datasette.client.post("/-/agent/api/chart", json={"block": block}, actor={"id": "ana"})

    assert json.loads((await draw(TOTALS["sql"])).json()["output"])["rows"][0] == ["Acme", 5490.0]
    assert "only reads" in json.loads((await draw("delete from vendors")).json()["output"])["error"]


async def test_a_text_runs_only_so_many_charts(site):
    html = await markdown_html(site.datasette, None, "\n".join(block(title=str(n)) for n in range(MOST_CHARTS + 2)))
    assert html.count("<figure") == MOST_CHARTS and html.count("at most 30 charts") == 2


async def test_markdown_exports_give_a_charts_figures(site):
    site.model.will(call("render_chart", **TOTALS, title="A | *B*"))
    await (chat := await site.chat()).send("go")
    exported = (await chat.get("/markdown")).text
    assert "**Chart: A \\| \\*B\\***\n\n| name | total |\n| --- | --- |\n| Acme | 5490.0 |" in exported
    assert charts_in(exported) == [TOTALS | {"title": "A | *B*"}]
    nested = "- Item\n\n" + textwrap.indent(block(), "  ") + "\n- Next"
    html = text_html(with_chart_tables(nested, await draw_blocks(site.datasette, None, nested)))
    assert html.count("<ul>") == 1 and html.index("<td>Acme") < html.index("</li>")


async def test_what_a_small_model_adds_to_a_chart_does_not_spoil_it(site):
    sql, extras = "select vendors.name, id from vendors", {"color": "blue", "facet": "vendors.name"}
    drawn = await site.use(
        "render_chart", database="data", sql=sql, chart_type="barY", x="vendors.name", y="id", **extras
    )
    assert drawn["_chart"] == {"type": "barY", "x": 0, "y": 1}
