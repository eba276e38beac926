import gzip
import re

import pytest
from playwright.async_api import expect
from test_chat_page import button

from datasette_agent.testing import Reply, call

BRAZIL = call(
    "sql_query", database="chinook", sql="select FirstName from Customer where Country = 'Brazil'", display="both"
)
PHONE = {"viewport": {"width": 375, "height": 667}}


async def answered(page, count=1):
    await expect(page.locator("article[aria-busy=false]")).to_have_count(count)


async def choose(page, action):
    await page.get_by_label("More actions").click()
    await page.locator(".agent-more").get_by_text(action).click()


async def fits(page):
    assert await page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


async def test_a_table_page_and_the_jump_menu_carry_their_filters(page, server, model, ask, accessible):
    table = server.url.replace("/-/agent", "/chinook/Customer?Country=Brazil")
    await page.goto(table)
    await page.locator(".actions-menu-links summary").click()
    await page.get_by_text("Ask the agent").click()
    await expect(page.locator(".agent-chip")).to_contain_text('Customer where Country = "Brazil"')
    await accessible(page)
    await ask(page, "Who are they?")
    await answered(page)
    assert "'Brazil' order by CustomerId\n</context>" in model.requests[-1]["messages"][-1]["content"]
    await page.reload()
    await page.get_by_role("link", name="About Customer").click()
    await page.wait_for_url(lambda url: url == table)

    await page.keyboard.press("/")
    await page.get_by_label("Start a new agent chat").fill("And how many?")
    await page.keyboard.press("Enter")
    await answered(page)
    assert "'Brazil' order by" in model.requests[-1]["messages"][-1]["content"]
    await page.goto(table)
    await page.keyboard.press("/")
    await page.keyboard.type("who they")
    await page.get_by_role("option", name="Who are they?").click()
    await expect(page.locator("h1")).to_have_text("Who are they?")
    await page.goto(table)
    await page.keyboard.press("/")
    await page.keyboard.type("what else")
    await page.get_by_role("option", name="Ask the agent: what else").click()
    await expect(page.get_by_label("Message")).to_have_value("what else")
    await expect(page.locator(".agent-chip")).to_contain_text("Brazil")


async def test_table_names_are_completed(page, model, accessible):
    box = page.get_by_label("Message")
    await box.press_sequentially("Rows in #inv")
    await expect(page.get_by_role("listbox").get_by_role("option")).to_have_text(
        ["Invoice chinook", "InvoiceLine chinook"]
    )
    await accessible(page)
    await page.keyboard.press("ArrowDown")
    await page.keyboard.press("Enter")
    await expect(box).to_have_value("Rows in InvoiceLine ")
    await box.press_sequentially("#a")
    await expect(page.get_by_role("listbox")).to_be_visible()
    await page.keyboard.press("Escape")
    await page.keyboard.press("Enter")
    await answered(page)
    assert model.requests[0]["messages"][-1]["content"].endswith("Rows in InvoiceLine #a")
    await box.press_sequentially("Who is #1\n")
    await answered(page, 2)


async def test_rename_edit_search_export_and_delete(page, model, ask, accessible, tmp_path):
    await page.evaluate("spoken = []; void (document.ariaNotify = (text) => spoken.push(text))")
    model.will(BRAZIL, "Five customers.", "Second answer.", "Other answer.")
    for count, message in enumerate(["Who is in Brazil?", "And in Peru?"], 1):
        await ask(page, message)
        await answered(page, count)
    await page.wait_for_function("spoken.at(-1) === 'Answer: Second answer.'")
    await expect(page.locator("article > footer").first).to_have_text(
        re.compile(r"scripted · 200 tokens in, 20 out · [\d.]+ s$")
    )
    await expect(page.locator(".agent-title")).to_contain_text("In all: 300 tokens in, 30 out")
    await choose(page, "Rename")
    await accessible(page)
    await page.keyboard.type("South America\n")
    await expect(page.locator("h1")).to_have_text("South America")
    await expect(page.get_by_label("More actions")).to_be_focused()
    await accessible(page)

    await button(page, "Edit and go on from here").last.click()
    await page.get_by_label("New wording").fill("And in Chile?")
    await page.keyboard.press("Enter")
    await expect(page.locator(".agent-markdown")).to_have_text(["Five customers.", "Other answer."])
    async with page.expect_download() as download:
        await choose(page, "Export HTML")
    await (await download.value).save_as(tmp_path / "chat.html")
    exported = await page.context.new_page()
    await exported.set_content((tmp_path / "chat.html").read_text("utf-8"))
    await expect(exported.locator("tbody tr")).to_have_count(5)
    await accessible(exported)

    await page.get_by_label("Search conversations").fill("peru")
    await expect(page.locator("#agent-sidebar li")).to_contain_text(["And in Peru?"])
    await accessible(page)
    await page.locator("#agent-sidebar li a").click()
    await expect(page.locator("h1")).to_have_text("South America")
    other_tab = await page.context.new_page()
    await other_tab.goto(page.url)
    await choose(page, "Delete")
    await page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    await expect(page.locator("#agent-sidebar li span")).to_have_text(["South America (edited)"])
    await expect(other_tab.get_by_role("alert")).to_have_text("This conversation has been deleted.")
    await page.get_by_label("Search conversations").fill("peru")
    await expect(page.locator("#agent-sidebar li")).to_have_text("No conversation has those words.")


@pytest.mark.parametrize("subject", ["Conversation", "Document"])
async def test_share_and_take_back(page, browser, model, ask, accessible, subject):
    model.will(BRAZIL, call("document", command="create", title="Memo", content="# Five customers"), "Five customers")
    await ask(page, "Who is in Brazil?")
    await answered(page)
    await button(page.locator("main" if subject == "Conversation" else "aside"), "Share").click()
    await expect(page.locator(".agent-tags")).to_have_text("chinook / Customer")
    await button(page, "Create link").click()
    link = await page.get_by_label("Link").input_value()
    await accessible(page)
    reader = await browser.new_page(**PHONE)
    await reader.goto(link)
    await expect(reader.get_by_text("Five customers", exact=True)).to_be_visible()
    await expect(reader.locator("button, textarea")).to_have_count(0)
    await accessible(reader)
    await fits(reader)
    await button(page, "Stop sharing").click()
    await expect(page.get_by_text("Only you can see it.")).to_be_visible()
    assert (await reader.reload()).status == 404


async def test_pick_a_model_and_see_its_cost(serve, open_page, model, ask, tmp_path):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins/hosted.py").write_text(f"""
from llm.plugins import pm
from datasette_agent.internals.llm import CompatibleServer
from datasette_agent.runtime import prices

pm.register(CompatibleServer("gpt-4o", "gpt-4o", {model.url!r}, None))
# The scripted server stands in for OpenAI's.
prices.provider_of = lambda model: {{"provider_id": "openai"}} if model.model_id == "gpt-4o" else None
""")
    page = await open_page(serve("--model-url", model.url, "--plugins-dir", str(tmp_path / "plugins")))
    await page.get_by_label("Model").select_option("gpt-4o")
    await ask(page, "Hello")
    await expect(page.locator("article > footer")).to_have_text(re.compile(r"gpt-4o · .* · \$0.00035$"))
    await expect(page.locator(".agent-title")).to_contain_text("$0.00035")
    await page.reload()
    await expect(page.get_by_label("Model")).to_have_value("gpt-4o")
    await page.get_by_label("Model").select_option("scripted")
    await ask(page, "Again")
    await expect(page.locator(".agent-title p")).to_have_text(re.compile(r"200 tokens in, 20 out · [\d.]+ s$"))
    assert [request["model"] for request in model.requests] == ["gpt-4o", "scripted"]


async def test_on_a_phone_with_the_keyboard_alone(open_page, server, model, accessible):
    page = await open_page(server, **PHONE)
    model.will(
        call("execute_write_sql", database="chinook", statements=["delete from PlaylistTrack"]),
        Reply("No.", status=400),
    )

    async def press(name):
        for _ in range(40):
            if name == await page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent"):
                return await page.keyboard.press("Enter")
            await page.keyboard.press("Shift+Tab")
        raise AssertionError(f"The keyboard does not reach {name}")

    await expect(page.get_by_label("Message")).to_be_focused()
    await accessible(page)
    await page.evaluate("document.ariaNotify = undefined")  # as in older browsers
    await page.keyboard.type("Clear the playlists\n")
    await expect(page.locator("main [aria-live=polite]")).to_contain_text("Question:")
    await accessible(page)
    await fits(page)
    await press("Yes")
    await expect(button(page, "Retry")).to_be_visible()
    await expect(page.get_by_label("Message")).to_be_focused()
    await accessible(page)
    await press("Chats")
    await expect(page.get_by_text("+ New chat")).to_be_focused()
    await page.keyboard.press("Escape")
    await expect(button(page, "Chats")).to_be_focused()
    for path in ("/changes", "/documents", "/background", "/explore/chinook"):
        await page.goto(server.url + path)
        await accessible(page)
        await fits(page)


async def test_the_first_load_is_small(page):
    responses = []
    page.on("response", lambda response: response.request.resource_type == "script" and responses.append(response))
    await page.reload(wait_until="networkidle")
    assert 20_000 < sum([len(gzip.compress(await response.body())) for response in responses]) < 100_000


async def test_a_search_leads_far_back_into_a_long_chat(page, server, ask):
    await ask(page, "/sql select 'needle'")
    await answered(page)
    for number in range(45):
        await page.request.post(f"{page.url}/stream", data={"message": f"/sql select {number}"})
    await page.reload()
    await answered(page, 20)
    await page.locator(".agent-scroller").evaluate("scroller => scroller.scrollTo(0, 0)")
    await answered(page, 40)
    await expect(page.get_by_text("/sql select 25")).to_be_in_viewport()
    await page.goto(server.url)
    await page.get_by_label("Search conversations").fill("needle")
    await page.locator("#agent-sidebar a[href$='#m1']").click()
    await expect(page.locator("#m1")).to_be_in_viewport()


async def test_delete_a_document(page, server, model, ask):
    model.will(call("document", command="create", title="Memo", content="Text"))
    await ask(page, "Write")
    await answered(page)
    await page.get_by_label("More for this document").click()
    await button(page.locator("aside"), "Delete").click()
    await button(page.get_by_role("dialog"), "Delete").click()
    await expect(page.locator("aside")).to_have_count(0)
    await page.goto(f"{server.url}/documents")
    await expect(page.get_by_text("There are none yet.")).to_be_visible()
