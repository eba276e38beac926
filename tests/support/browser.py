import os
import shutil
from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect

EXAMPLES = str(Path(__file__).parents[2] / "examples")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=20_000)


@pytest.fixture
async def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH, and CHROMIUM is not set")
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def server(browser, serve, model):
    return serve("--model-url", model.url, "--plugins-dir", EXAMPLES, "-s", "base_url", "/site/")


@pytest.fixture
async def open_page(browser):
    """Opens a signed-in page, and fails the test on a script error or on a request that leaves the site."""
    problems = []

    async def open_(server):
        context = await browser.new_context(locale="en-US")
        context.on("weberror", lambda error: problems.append(error.error))
        await context.route(lambda url: "://127.0.0.1:" not in url, lambda route: problems.append(route.request.url))
        page = await context.new_page()
        await page.goto(server.link)
        return page

    yield open_
    assert problems == []


@pytest.fixture
async def page(open_page, server):
    return await open_page(server)


@pytest.fixture
def ask():
    async def send(page, message):
        await page.get_by_label("Message").fill(message)
        await page.keyboard.press("Enter")

    return send
