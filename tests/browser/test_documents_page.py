import asyncio
import re

import pytest
from playwright.async_api import expect
from test_chat_page import button

from datasette_agent.testing import call

SVG = """<svg width="50" height="40">
<script>document.querySelector("text").remove()</script>
<image href="https://example.com/x.png"/>
<text y="9">OLD</text>
</svg>"""


def edit(model, old, new):
    return lambda request: call("document", command="str_replace", id=model.results[0]["id"], old_str=old, new_str=new)


@pytest.mark.parametrize(
    ("kind", "content", "mine", "typed"),
    [
        ("markdown", "# Title\n\nmiddle\n\n**OLD**\n", "Title", "Mine"),
        ("sql", "select Name\nfrom Genre\nwhere Name = 'OLD'\n", "select Name", "select GenreId * 7 as n"),
        ("svg", SVG, 'width="50"', 'width="80"'),
    ],
)
async def test_the_agent_and_the_user_edit_the_same_document(page, model, ask, kind, content, mine, typed):
    model.will(call("document", command="create", kind=kind, title="Draft", content=content), "Made.")
    await ask(page, "Draft it")
    await button(page, "Edit").click()
    box = page.get_by_label("Document text")
    await expect(box).to_have_value(content)
    # The user's save is held back until the agent's edit is in, so that the two must be merged.
    held = asyncio.Event()

    async def hold(route):
        await held.wait()
        await route.continue_()

    await page.route("**/save", hold)
    await box.fill(content.replace(mine, typed))
    model.will(edit(model, "OLD", "Jazz"))
    await ask(page, "Change it")
    await expect(page.get_by_text("Edited Draft")).to_be_visible()
    held.set()
    await expect(box).to_have_value(content.replace(mine, typed).replace("OLD", "Jazz"))
    await page.get_by_label("More for this document").click()
    await page.get_by_role("link", name="Full page").click()
    if kind == "markdown":
        await expect(page.locator(".agent-panel :is(h1, strong)")).to_have_text(["Mine", "Jazz"])
    elif kind == "sql":
        await button(page, "Run on chinook").click()
        await expect(page.locator("td")).to_have_text(["14"])
    else:
        await expect(page.get_by_alt_text("Draft")).to_have_js_property("naturalWidth", 80)
        await page.emulate_media(color_scheme="dark")
        await expect(page.get_by_alt_text("Draft")).to_have_css("background-color", "rgb(255, 255, 255)")
    await button(page, "History").click()
    await expect(page.locator(".agent-difference ins")).to_contain_text(typed)
    await button(page, "Restore version 1").click()
    await button(page, "Edit").click()
    await expect(box).to_have_value(content)
    if kind == "svg":  # also when it is opened by itself
        await page.goto(f"{page.url}/image")
        assert ">OLD</text>" in await page.content()


async def test_a_conflict_keeps_both_texts_even_across_a_reload(page, model, ask):
    model.will(call("document", command="create", title="Draft", content="OLD"), "Made.", edit(model, "OLD", "theirs"))
    await ask(page, "Draft it")
    await button(page, "Edit").click()
    await page.route("**/save", lambda route: route.abort())
    await page.get_by_label("Document text").fill("mine")
    await ask(page, "Change it")
    await expect(page.get_by_text("Edited Draft")).to_be_visible()
    warnings = []
    page.on("dialog", lambda dialog: warnings.append(dialog.type) or dialog.accept())
    await page.reload()
    assert warnings == ["beforeunload"]
    await page.unroute("**/save")
    await button(page, "Use theirs").click()
    await expect(page.locator(".agent-panel .agent-markdown")).to_have_text("theirs")
    await button(page, "History").click()
    await expect(page.locator(".agent-difference del")).to_have_text("-mine")


async def test_a_stored_query_is_opened_from_its_page_and_saved_back(page, server, ask):
    await ask(page, "/sql select 1 as n")
    await button(page, "Save").click()
    await page.keyboard.press("Escape")
    await expect(button(page, "Save")).to_be_focused()
    await page.keyboard.press("Enter")
    await page.keyboard.type("one\n")
    await page.get_by_role("link", name="one", exact=True).click()
    await page.locator("summary", has_text="Query actions").click()
    await page.get_by_text("Open as a document").click()
    await button(page, "Edit").click()
    await page.get_by_label("Document text").fill("select 2 as n")
    await button(page, "Save back to one").click()
    await button(page, "Yes").click()
    await page.get_by_role("link", name="one", exact=True).click()
    await expect(page.locator("tbody td")).to_have_text("2")


async def test_on_a_phone_a_sql_document_is_run_downloaded_renamed_and_stored(page, model, ask, accessible):
    sql = "select BillingCountry from Invoice group by 1 having sum(Total) > :least"
    model.will(call("document", command="create", kind="sql", database="chinook", title="Draft", content=sql))
    await page.set_viewport_size({"width": 375, "height": 700})
    await ask(page, "Draft it")
    await button(page, "Open Draft").click()
    await page.keyboard.press("Tab")
    await expect(page.locator("aside :focus")).to_have_count(1)
    await button(page, "Close").click()
    await expect(button(page, "Open Draft")).to_be_focused()
    await page.keyboard.press("Enter")
    await page.get_by_label(":least").fill("500.50")
    await page.keyboard.press("Enter")
    await expect(page.locator("td")).to_have_text(["USA"])
    await accessible(page)
    async with page.expect_download() as download:
        await page.get_by_text("Download CSV").click()
    assert (await (await download.value).path()).read_text("utf-8-sig").split() == ["BillingCountry", "USA"]
    await page.get_by_label("More for this document").click()
    await button(page, "Rename").click()
    await page.keyboard.type("Markets\n")
    await expect(page.locator(".agent-panel > header > h2")).to_have_text("Markets")
    await button(page, "Save as a new stored query").click()
    await page.keyboard.type("Markets (big)\n")
    await expect(page.locator(".agent-pending")).to_contain_text("(:least + 0.0)")
    await button(page, "Yes").click()  # the document no longer covers it
    await expect(page.locator("a[href$='/chinook/markets-big']")).to_be_visible()


async def test_a_year_beside_strftime_is_bound_as_text_unless_the_user_says_otherwise(page, model, ask):
    sql = "select count(*) from Invoice where strftime('%Y', InvoiceDate) between :first and :last and Total > :least"
    model.will(call("document", command="create", kind="sql", database="chinook", title="Draft", content=sql))
    await ask(page, "Draft it")
    for name, value in {":first": "2000", ":last": "2100", ":least": "0"}.items():
        await page.get_by_label(name).fill(value)
    await page.keyboard.press("Enter")
    await expect(page.locator("td")).to_have_text("412")
    await expect(page.locator(".agent-fields button")).to_have_text(["use a number", "use a number", "use text"])
    await button(page, "use a number").last.click()
    await button(page, "Run on chinook").click()
    await expect(page.locator("td")).to_have_text("0")


async def test_a_long_document_prints_whole(page, model, ask):
    model.will(call("document", command="create", title="Draft", content="A paragraph.\n\n" * 100))
    await ask(page, "Draft it")
    await expect(page.locator(".agent-page-body p")).to_have_count(100)
    assert len(re.findall(rb"/Type\s*/Page\b", await page.pdf())) > 2
