import gzip
import json
import re
import struct
from importlib import resources
from pathlib import Path
from xml.etree import ElementTree

from playwright.async_api import expect

from datasette_agent.builtin.markdown_text import fenced_json
from datasette_agent.testing import call

MONTHLY = {
    "database": "chinook",
    "sql": """select strftime('%Y-%m', InvoiceDate) as month, BillingCountry as country, sum(Total) as revenue
              from Invoice where country in ('USA', 'Canada') group by 1, 2""",
    "x": "month",
    "y": "revenue",
}
COUNTRIES = {
    "database": "chinook",
    "sql": "select BillingCountry as country, sum(Total) as revenue from Invoice group by 1 order by 2 desc limit 4",
    "chart_type": "barY",
    "x": "country",
    "y": "revenue",
}
TRACKS = {"database": "chinook", "sql": "select Milliseconds / 60000.0 as minutes, Bytes from Track", "x": "minutes"}


def ticks(chart, axis):
    return chart.locator(f"[aria-label='{axis}-axis tick label'] text")


async def downloaded(page, name):
    async with page.expect_download() as download:
        await page.get_by_text(name).first.click()
    return (await (await download.value).path()).read_bytes()


async def test_each_kind_is_drawn_by_a_script_that_is_loaded_on_demand(open_page, server, model, ask, accessible):
    page = await open_page(server, timezone_id="America/Los_Angeles")
    scripts = await page.evaluate("performance.getEntriesByType('resource').map(({name}) => name)")
    assert any("agent.js" in name for name in scripts) and not any("charts.js" in name for name in scripts)
    days = "select '2024-03-01' as month, 1 as revenue union all select '2024-03-03', 2"
    charts = [
        COUNTRIES,
        MONTHLY | {"chart_type": "line", "color": "country"},
        MONTHLY | {"chart_type": "areaY", "facet": "country"},
        TRACKS | {"chart_type": "dot", "y": "Bytes"},
        TRACKS | {"chart_type": "histogram"},
        COUNTRIES | {"chart_type": "waffleY"},
        MONTHLY | {"chart_type": "barY", "sql": days},
    ]
    model.will(*(call("render_chart", **chart) for chart in charts))
    await ask(page, "Draw")
    await expect(page.locator("figure svg")).to_have_count(len(charts))
    bars, lines, areas, dots, histogram, waffle, daily = await page.locator("figure").all()
    await expect(ticks(bars, "x")).to_have_text(["USA", "Canada", "France", "Brazil"])
    await expect(bars.get_by_role("img")).to_have_accessible_name(re.compile(r"Bar chart.*Highest: 523.06 \(USA\)"))
    await expect(ticks(lines, "x")).to_contain_text(["2022", "2023", "2024"])
    await expect(lines.locator("[aria-label=line] path")).to_have_count(2)
    await expect(lines.locator(".agent-chart-legend span")).to_have_text(["country", "Canada", "USA"])
    await expect(areas.locator("[aria-label=text] text")).to_have_text(["Canada", "USA"])
    await expect(dots.locator("circle")).to_have_count(3503)
    await expect(histogram.get_by_role("img")).to_have_accessible_name(re.compile(r"Highest: 2,434 \(0 to under 5\)"))
    await expect(waffle).to_contain_text("a square is 10")
    await expect(ticks(daily, "x")).to_have_text(["1Mar", "2", "3"])
    await bars.locator("[aria-label=bar] rect").nth(1).hover()
    await expect(bars.locator("[aria-label=tip]")).to_have_text(re.compile("country: Canada.*revenue: 303.96"))
    await bars.get_by_role("button", name="Show 4 rows").click()
    await expect(bars.locator("tbody tr").first).to_have_text("USA523.06")
    await dots.locator("svg").evaluate("svg => svg.remove()")  # axe would take seconds over its dots
    await accessible(page)
    await page.set_viewport_size({"width": 375, "height": 700})
    await daily.scroll_into_view_if_needed()
    await expect(daily.locator("svg")).to_have_attribute("width", re.compile(r"^3\d\d$"))


async def test_downloads_stand_alone_whatever_the_theme(open_page, server, model, ask):
    page, title = await open_page(server, color_scheme="dark"), "<b>Sales</b> & \x07more"
    model.will(call("render_chart", **MONTHLY, chart_type="barY", color="country", title=title))
    await ask(page, "Draw")
    svg = await downloaded(page, "Download SVG")
    root = ElementTree.fromstring(svg)
    texts = [text.text for text in root.findall(".//{*}text")]
    assert {"<b>Sales</b> & more", "Canada", "USA", "revenue"} <= set(texts)
    assert root.find("{*}rect").get("fill") == "#ffffff" and b"var(" not in svg
    png = await downloaded(page, "Download PNG")
    assert png.startswith(b"\x89PNG") and struct.unpack(">II", png[16:24]) == (1800, 2 * int(root.get("height")))
    assert len(png) > 20_000  # a blank picture is far smaller


async def test_a_documents_charts_follow_its_text(page, model, ask, accessible):
    good, bad = fenced_json(COUNTRIES, "chart"), fenced_json(COUNTRIES | {"y": "<img src=x>"}, "chart")
    model.will(call("document", command="create", title="Sales", content=f"# Sales\n\n{good}\n\n{bad}"), good)
    await ask(page, "Write")
    panel = page.locator(".agent-panel")
    await expect(panel.locator("[aria-label=bar] rect")).to_have_count(4)
    await expect(panel.locator(".agent-problem")).to_contain_text("no column <img src=x>")
    await expect(page.locator(".agent-turn .agent-markdown [aria-label=bar] rect")).to_have_count(4)
    await accessible(page)
    await panel.locator("svg").evaluate("svg => svg.id = 'drawn'")
    await panel.get_by_role("button", name="Edit").click()
    await page.get_by_label("Document text").fill(f"# Changed\n\n{good}\n\n{good.replace('limit 4', 'limit 2')}")
    await expect(panel.locator("[aria-label=bar] rect")).to_have_count(6)
    await expect(panel.locator("#drawn")).to_have_count(1)


async def test_an_exported_report_draws_its_charts_with_no_server(page, server, model, accessible, tmp_path):
    model.will(call("mark_finished", final_message="Over."))
    body = {"database": "chinook", "table": "Invoice"}
    report = (await (await page.request.post(f"{server.url}/api/explore", data=body)).json())["report_id"]
    await page.goto(f"{server.url}/explore/report/{report}")
    await expect(page.locator("figure [aria-label=rect] rect")).to_have_count(60)
    html = (await downloaded(page, "Export HTML")).decode()
    server.kill()
    await page.route("**/export.html", lambda route: route.fulfill(body=html, content_type="text/html"))
    await page.goto(f"{server.url}/export.html")
    await expect(page.locator("figure [aria-label=rect] rect")).to_have_count(60)
    assert (await downloaded(page, "Download PNG")).startswith(b"\x89PNG")
    await page.get_by_role("link", name="q1", exact=True).first.click()
    await expect(page.locator("#q1")).to_contain_text("count(*)")
    await accessible(page)


def test_the_first_load_is_small_and_every_package_has_its_licence():
    static = resources.files("datasette_agent") / "static"
    assert sum(len(gzip.compress((static / name).read_bytes())) for name in ("agent.js", "jump.js")) < 100_000
    licences = (static / "LICENSES.txt").read_text("utf-8")
    package = json.loads((Path(__file__).parents[2] / "frontend/package.json").read_text())
    assert [name for name in (*package["dependencies"], "d3", "d3-scale") if f"## {name} " not in licences] == []
