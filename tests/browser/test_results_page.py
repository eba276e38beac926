import re

from conftest import make_database
from playwright.async_api import expect
from test_chat_page import button

from datasette_agent.testing import call


async def test_page_sort_chart_and_download_a_cut_result(page, model, ask, accessible):
    await ask(page, "/sql select TrackId, Milliseconds from Track")
    status, first = page.locator(".agent-pager [role=status]"), page.locator("td").first
    await expect(status).to_have_text("Rows 1\u2013100 of 3,503")
    await button(page, "Next").click()
    await expect(first).to_have_text("101")
    await button(page, "Last").click()
    await expect(page.locator("tbody tr")).to_have_count(3)
    await expect(button(page, "Next")).to_be_disabled()
    await button(page, "Previous").click()
    await expect(first).to_have_text("3401")
    await page.locator("td a").first.focus()
    await page.keyboard.press("ArrowDown")
    await expect(page.get_by_role("link", name="3402")).to_be_focused()
    await page.keyboard.press("Tab")
    await expect(button(page, "First")).to_be_focused()
    await button(page, "Milliseconds").click()
    await expect(page.locator("tbody tr").first).to_have_text("24611,071")  # beyond the rows that were stored
    await page.set_viewport_size({"width": 375, "height": 700})
    await button(page, "Chart").click()
    await expect(page.locator("figure")).to_be_in_viewport(ratio=0.5)
    await expect(page.locator("figure").get_by_role("img")).to_have_accessible_name(re.compile("Histogram of Milli"))
    await expect(page.locator(".agent-chart-notes")).to_be_empty()
    await page.get_by_label("Type").select_option("Bars")
    await page.locator(".agent-chart-choices").get_by_label(re.compile("^By")).select_option("TrackId")
    await expect(page.locator(".agent-chart-notes")).to_contain_text("first 60 of 3,503 values of TrackId")
    await expect(page.locator("[aria-label='y-axis tick label'] text").first).to_have_text("2461")
    await accessible(page)
    async with page.expect_download() as download:
        await page.get_by_text("Download CSV").click()
    lines = (await (await download.value).path()).read_text().splitlines()
    assert len(lines) == 3504 and lines[:2] == ["\ufeffTrackId,Milliseconds", "2461,1071"]
    await page.get_by_label("Type").select_option("Histogram")
    await page.locator(".agent-chart-choices").get_by_label(re.compile("^Value")).select_option("Milliseconds")
    await button(page, "Keep in the chat").click()
    await expect(page.locator(".agent-chart-choices")).to_have_count(0)
    await page.reload()
    await expect(page.locator("figure").get_by_role("img")).to_have_accessible_name(re.compile("Histogram of Milli"))
    await page.locator("summary").last.click()
    await button(page, "Edit SQL").last.click()
    await page.get_by_label("SQL", exact=True).fill("select Total, 1 as n from Invoice where Total > :least -- :no")
    await expect(page.get_by_label("Title")).to_have_value("")
    await expect(page.locator(".agent-sql-editor label")).to_have_text([":least", "x", "Weight", "Title"])
    for field, text in zip(
        await page.locator(".agent-sql-editor input").all(), ("20", "Total", "n", "Large"), strict=True
    ):
        await field.fill(text)
    await button(page, "Run").click()
    await expect(page.locator("figure").last).to_contain_text(re.compile("^Large.*Show 4 rows", re.S))
    assert not model.requests


async def test_keys_lead_to_their_rows(open_page, serve, ask, tmp_path):
    script = """
        create table "a.b" (slug text primary key, name text);
        create table tags (slug text references "a.b", n integer, primary key (slug, n));
        insert into "a.b" values ('x/y, é.json', 'Found'); insert into tags values ('x/y, é.json', 1234);
    """
    page = await open_page(serve(make_database(tmp_path / "keys.db", script), "-s", "base_url", "/site/"))
    await ask(page, "/sql select slug as label, n, n + 0 as m from tags")
    await expect(page.locator("td a")).to_have_text(["x/y, é.json", "1234"])
    for link, expected in zip(await page.locator("td a").all(), ("Found", "1234"), strict=True):
        async with page.expect_popup() as popup:
            await link.click()
        await expect((await popup.value).get_by_role("heading", level=1)).to_contain_text(expected)


async def test_failed_sql_is_corrected_in_place_and_the_model_hears(page, model, ask, accessible):
    sql = "select Nmae from Genre where GenreId = :id"
    model.will(call("sql_query", database="chinook", sql=sql, params={"id": 2}))
    await ask(page, "Which genre?")
    await expect(page.locator(".agent-markdown")).to_have_text("Done.")
    await page.get_by_text("Running a query failed").click()
    await button(page, "Edit SQL").click()
    await expect(page.get_by_label("SQL", exact=True)).to_be_focused()
    await accessible(page)
    await page.keyboard.press("Escape")
    await expect(button(page, "Edit SQL")).to_be_focused()
    await page.keyboard.press("Enter")
    await page.get_by_label("SQL", exact=True).fill(sql.replace("Nmae", "Name"))
    await page.keyboard.press("Control+Enter")
    await expect(page.locator("td")).to_have_text(["Jazz"])
    await button(page, "Edit SQL").last.click()
    await page.get_by_label(":id").fill("1")
    await button(page, "Run").click()
    await expect(page.locator("td")).to_have_text(["Jazz", "Rock"])
    await ask(page, "Go on")
    await expect(page.locator(".agent-markdown")).to_have_count(2)
    assert "I edited an earlier query" in str(model.requests[-1]) and model.results[-1]["rows"] == [["Rock"]]
    await button(page, "Edit SQL").last.click()
    await page.get_by_label("SQL", exact=True).fill("update Genre set Name = 'Stone' where GenreId = :id")
    await button(page, "Run").click()
    await expect(page.locator(".agent-pending")).to_contain_text("Stone")


async def test_a_table_that_cannot_run_again_says_what_it_sorts_and_charts(page, model, ask):
    model.will(call("document", command="create", kind="sql", content="select Bytes from Track"))
    await ask(page, "Write")
    await button(page, "Run on chinook").click()
    await button(page, "Bytes").click()
    await expect(page.locator(".agent-panel")).to_contain_text("Only these first 1,000 rows are sorted")
    await button(page, "Chart").click()
    await expect(page.locator(".agent-chart-notes")).to_contain_text("first 1,000 of 3,503 rows. Their sums and")
    await expect(page.locator("figure svg")).to_have_count(0)
    await page.route("**/versions", lambda route: route.fulfill(status=503, json={"error": "Busy."}), times=1)
    await button(page, "History").click()
    await expect(page.locator(".agent-panel .agent-problem")).to_contain_text("could not be loaded. Busy.")
    await button(page, "Try again").click()
    await expect(button(page, "Version 1")).to_be_visible()
