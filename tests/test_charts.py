import pytest

from datasette_agent.builtin import TOOLS
from datasette_agent.builtin.charts.blocks import charts_in
from datasette_agent.builtin.charts.tool import RENDER_CHART
from datasette_agent.builtin.markdown_text import fenced_json
from datasette_agent.web.standalone import chart_html, markdown_html, page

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
