import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect

EXAMPLES = str(Path(__file__).parents[2] / "examples")
AXE = Path(__file__).parents[2] / "frontend/node_modules/axe-core/axe.min.js"
# Chromium also logs what tests bring about on purpose: refusals, lost connections and a script in an SVG.
EXPECTED = re.compile(
    "Failed to load resource|Blocked script execution in .*/image|Loading the image .*example.com/x.png"
)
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

    async def open_(server, **options):
        context = await browser.new_context(locale="en-US", **options)
        context.on("console", lambda m: m.type == "error" and not EXPECTED.search(m.text) and problems.append(m.text))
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


@pytest.fixture
def accessible():
    """Fails on any serious finding of axe in the page as it stands, light or dark."""
    if not AXE.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("axe is missing: run `npm ci` in frontend/")

    async def check(page):
        await page.evaluate(AXE.read_text("utf-8"))
        for scheme in ("dark", "light"):
            await page.emulate_media(color_scheme=scheme)
            found = (await page.evaluate("axe.run({resultTypes: ['violations']})"))["violations"]
            serious = [each for each in found if each["impact"] in ("serious", "critical")]
            assert [(scheme, each["id"], node["html"][:150]) for each in serious for node in each["nodes"]] == []

    return check
