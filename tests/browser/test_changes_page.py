import sqlite3
from contextlib import closing

from playwright.async_api import expect
from test_chat_page import button


async def test_preview_approve_and_undo_from_the_chat_and_from_the_history(page, ask):
    await page.set_viewport_size({"width": 375, "height": 700})
    await ask(page, "/sql update Track set UnitPrice = 2 where AlbumId = 1")
    await expect(page.locator(".agent-change h3")).to_have_text("Track: 10 rows changed")
    await expect(page.locator(".agent-change ins").last).to_be_in_viewport()
    assert await page.evaluate("document.documentElement.scrollWidth") == 375
    await button(page, "Yes").last.click()
    await button(page, "Undo").last.click()
    await expect(page.locator(".agent-pending del").first).to_have_text("2")
    await button(page, "Yes").last.click()
    await expect(page.get_by_text("Undone. Track: 10 rows changed")).to_be_visible()
    await button(page, "Chats").click()
    await page.mouse.click(370, 300)
    await expect(page.locator("#agent-sidebar")).to_be_hidden()
    await button(page, "Chats").click()
    await page.get_by_role("link", name="Changes").click()
    await expect(page.locator("article h2")).to_have_text(["Undo: Track: 10 rows changed", "Track: 10 rows changed"])
    await button(page, "Redo").click()
    await expect(page.locator(".agent-pending del").first).to_have_text("0.99")


async def test_a_write_shows_a_long_new_value_its_failed_sql_and_its_returned_rows(page, ask):
    await page.set_viewport_size({"width": 375, "height": 900})
    await ask(page, "/sql update Track set Composer = Composer || ' and friends' where TrackId = 3")
    await expect(page.locator(".agent-change ins")).to_be_in_viewport(ratio=0.5)
    await button(page, "No").click()
    await expect(page.locator(".agent-step")).to_have_attribute("data-state", "declined")
    await ask(page, "/sql delete from Genre; update Track set Name = null")
    await expect(page.locator(".agent-detail pre")).to_have_text(["delete from Genre", "update Track set Name = null"])
    await page.keyboard.press("ArrowUp")
    await expect(page.get_by_label("Message")).to_have_value("/sql delete from Genre; update Track set Name = null")
    await ask(page, "/sql insert into Genre (Name) values ('Ska') returning GenreId")
    await button(page, "Yes").click()
    await expect(page.get_by_role("region", name="Query result").locator("td")).to_have_text(["26"])


async def test_a_write_that_fails_after_yes_says_so_under_its_card(open_page, serve, shop_file, ask):
    page = await open_page(serve(shop_file), viewport={"width": 375, "height": 500})
    await ask(page, "/sql update vendors set name = upper(name)")
    await expect(button(page, "Yes")).to_be_visible()
    with closing(sqlite3.connect(shop_file, isolation_level=None)) as other:
        other.execute("begin immediate")
        await button(page, "Yes").click()
        await expect(page.locator(".agent-thinking")).to_be_in_viewport()
        other.execute("alter table vendors rename name to title")
        other.execute("commit")
    await expect(page.get_by_text("no such column: name")).to_be_in_viewport()


async def test_a_write_that_is_stopped_after_yes_says_that_nothing_was_written(open_page, serve, shop_file, ask):
    page = await open_page(serve(shop_file))
    await ask(page, "/sql update vendors set name = upper(name)")
    await expect(button(page, "Yes")).to_be_visible()
    with closing(sqlite3.connect(shop_file, isolation_level=None)) as other:
        other.execute("begin immediate")
        await button(page, "Yes").click()
        await expect(page.locator(".agent-thinking")).to_be_visible()
        await button(page, "Stop").click()
        await expect(page.locator("article .agent-problem")).to_contain_text("Nothing was written")


async def test_a_typed_yes_or_no_answers_only_a_card_that_was_there_first(page, ask, model):
    await ask(page, "/sql delete from Genre where GenreId = 25")
    await expect(button(page, "Yes")).to_be_visible()
    await ask(page, "n")
    await expect(page.locator(".agent-answered strong")).to_have_text(["No"])
    await ask(page, "/sql delete from Genre where GenreId = 25")
    await expect(button(page, "Yes")).to_be_visible()
    await ask(page, "Yes.")
    await expect(page.get_by_text("Applied. Genre: 1 row removed")).to_be_visible()
    assert model.requests == []
    await page.get_by_label("Message").fill("yes")
    await button(page, "Undo").click()
    await expect(button(page, "Yes")).to_be_visible()
    await page.get_by_label("Message").press("Enter")
    await expect(page.locator(".agent-answered strong")).to_have_text(["No", "Yes", "Declined"])
