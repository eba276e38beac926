import pytest
from playwright.async_api import expect


@pytest.mark.parametrize("state", ["postgresql"])
async def test_runs_and_reports_say_that_no_worker_is_running(page, server, state, accessible):
    await page.get_by_role("link", name="Background").click()
    await page.get_by_label("Goal").fill("Count the albums")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("status").filter(has_text="No worker is running")).to_be_visible()
    await expect(page.locator(".agent-status")).to_have_text("Queued")
    await accessible(page)
    await page.goto(f"{server.url}/explore/chinook/Genre")
    await page.get_by_role("button", name="Explore").click()
    await expect(page.get_by_role("status").filter(has_text="No worker is running")).to_be_visible()
