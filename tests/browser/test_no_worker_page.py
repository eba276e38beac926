import pytest
from playwright.async_api import expect


@pytest.mark.parametrize("state", ["postgresql"])
async def test_the_page_of_runs_says_that_no_worker_is_running(page, state, accessible):
    await page.get_by_role("link", name="Background").click()
    await page.get_by_label("Goal").fill("Count the albums")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("status").filter(has_text="No worker is running")).to_be_visible()
    await expect(page.locator(".agent-status")).to_have_text("Queued")
    await accessible(page)
