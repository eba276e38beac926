from playwright.async_api import expect


async def test_preview_approve_and_undo_from_the_chat_and_from_the_history(page, ask):
    def button(name):
        return page.get_by_role("button", name=name, exact=True).last

    await page.set_viewport_size({"width": 375, "height": 700})
    await ask(page, "/sql update Track set UnitPrice = 2 where AlbumId = 1")
    await expect(page.locator(".agent-change h3")).to_have_text("Track: 10 rows changed")
    await expect(page.locator(".agent-change ins").last).to_be_in_viewport()
    assert await page.evaluate("document.documentElement.scrollWidth") == 375
    await button("Yes").click()
    await button("Undo").click()
    await expect(page.locator(".agent-pending del").first).to_have_text("2")
    await button("Yes").click()
    await expect(page.get_by_text("Undone. Track: 10 rows changed")).to_be_visible()
    await button("Chats").click()
    await page.get_by_role("link", name="Changes").click()
    await expect(page.locator("article h2")).to_have_text(["Undo: Track: 10 rows changed", "Track: 10 rows changed"])
    await button("Undo").click()
    await expect(page.locator(".agent-pending del").first).to_have_text("0.99")
