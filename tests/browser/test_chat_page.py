import re

from playwright.async_api import expect

from datasette_agent.testing import Reply, call

REVENUE = "select BillingCountry as Country, sum(Total) * 10 as Revenue from Invoice group by 1 order by 2 desc"
LONG = Reply(" ".join(f"w{number}" for number in range(2000)), pause=0.03)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def test_ask_check_sort_download_and_save(page, model):
    model.will(call("sql_query", database="chinook", sql=REVENUE), "The **USA** leads.")
    await page.get_by_text("Which five countries").click()
    await expect(page.locator(".agent-markdown strong")).to_have_text("USA")
    await expect(page.locator(".agent-step > summary")).to_have_text(re.compile(r"Queried Invoice: 24 rows, \d+ ms"))
    await expect(page.locator(".agent-code")).to_have_text(REVENUE)
    await expect(page.locator("tbody tr").first).to_have_text("USA5,230.6")
    await button(page, "Country").click()
    await expect(page.locator("tbody tr").first).to_have_text("Argentina376.2")
    async with page.expect_download() as download:
        await page.get_by_text("Download CSV").click()
    assert len((await (await download.value).path()).read_text().splitlines()) == 25
    async with page.expect_popup() as popup:
        await page.locator(".agent-sql-edit-link a").click()
    await expect((await popup.value).locator("tbody tr")).to_have_count(24)
    await button(page, "Save").click()
    await page.keyboard.type("Revenue by country\n")
    await expect(page.get_by_role("link", name="Revenue by country")).to_have_attribute(
        "href", "/site/chinook/revenue-by-country"
    )
    await expect(page.locator("#agent-sidebar [aria-current]")).to_contain_text("Which five countries")
    assert len(model.requests) == 2


async def test_stream_reload_second_tab_queue_and_stop(page, model, ask):
    model.will(LONG, "Second answer.")
    await ask(page, "Go on at length")
    await expect(page.locator(".agent-markdown")).to_contain_text("w0 w1 w2")
    await page.reload()
    other = await page.context.new_page()
    await other.goto(page.url)
    await ask(page, "And then this")
    for tab in (page, other):
        await expect(tab.locator(".agent-markdown")).to_contain_text(" ".join(f"w{number}" for number in range(60)))
        await expect(tab.locator(".agent-queued")).to_contain_text("And then this")
    await button(other, "Stop").click()
    await expect(page.locator("article").last).to_contain_text("Second answer.")
    await expect(page.locator("article").first).to_contain_text("Stopped.")
    words = (await page.locator(".agent-markdown").first.inner_text()).split()
    assert words == [f"w{number}" for number in range(len(words))] and len(model.requests) == 2


async def test_retry_after_an_error_and_rejoin_after_a_kill(page, model, server, ask):
    model.will(Reply("half an", finish=None), LONG, "Whole answer.")
    await ask(page, "Try this")
    await expect(page.get_by_role("alert")).to_contain_text("broke before")
    await page.reload()
    await button(page, "Retry").click()
    await expect(page.locator(".agent-markdown")).to_contain_text("w0 w1")
    server.kill()
    await ask(page, "Typed while down")
    await expect(page.get_by_label("Message")).to_have_value("Typed while down")
    server.start()
    await expect(page.locator(".agent-markdown")).to_have_text("Whole answer.")


async def test_text_stays_text(page, model, ask):
    markdown = (
        "vendor_id and vendor_name, ~5 to ~6 ![leak](https://example.com/x.png) [go](javascript:alert(1)) "
        "<img src=x onerror=alert(1)> ![r](//example.com/y.png)"
    )
    sql = "select 9223372036854775801 as n, 1 as n, null, x'00', '<img src=x>' as \"<b>\", 1e999"
    model.will(call("sql_query", database="chinook", sql=sql, display="user"), markdown)
    await ask(page, "<i>hello</i>")
    await expect(page.locator(".agent-markdown")).to_contain_text(
        "vendor_id and vendor_name, ~5 to ~6 leak go <img src=x"
    )
    cells = ["9,223,372,036,854,775,801", "1", "NULL", "<BLOB: 1 bytes>", "<img src=x>", "Infinity"]
    await expect(page.locator("td")).to_have_text(cells)
    await expect(page.locator("#agent :is(img, i, b, del, a[href^=javascript])")).to_have_count(0)


async def test_with_no_model_the_page_says_how_to_get_one_and_sql_runs(open_page, serve, shop_file, ask):
    page = await open_page(serve(shop_file, "--memory"))
    await expect(page.locator(".agent-welcome")).to_contain_text("datasette agent serve --local")
    await ask(page, "/sql select name from vendors")
    await expect(page.locator("td")).to_have_text(["Acme", "Birch"])
    await page.get_by_label("Message").fill("/sql select name from vendors")
    await expect(page.get_by_label("Run on")).to_have_value("")  # the server chooses, by the tables named
    await page.get_by_label("Run on").select_option("_memory")
    await button(page, "Send").click()
    await expect(page.locator(".agent-failed")).to_contain_text("no such table: vendors")


async def test_questions_survive_a_reload_and_stay_in_the_transcript(page, model, ask):
    model.will(call("order_lunch"), call("count_words", text="fig plum"))
    await ask(page, "Lunch")
    await button(page, "Salad").click()
    await expect(button(page, "Answer")).to_be_visible()
    await page.reload()
    await page.get_by_label("Any note").fill("no nuts")
    await button(page, "Answer").click()
    await button(page, "Yes").click()
    await expect(page.get_by_text("Counted: fig, plum")).to_be_visible()
    await expect(page.locator(".agent-answered")).to_contain_text(["Salad · root · ", "no nuts · root", "Yes · root"])


async def test_a_browser_task_completes_across_a_reload_and_a_restart(page, model, server, ask):
    model.will(call("pick_colour", start="#00ff00"), call("pick_colour"))
    await ask(page, "Pick")
    await expect(page.get_by_label("Colour")).to_have_value("#00ff00")
    await page.reload()
    await page.get_by_label("Colour").fill("#0000ff")
    server.kill()
    await button(page, "Use this colour").click()
    server.start()
    await expect(page.get_by_text("Pick a colour: done")).to_be_visible()
    await button(page, "Skip this step").click()
    await expect(page.locator(".agent-markdown")).to_have_text("Done.")
    assert [(result.get("result"), result["outcome"]) for result in model.results] == [
        ("#0000ff", "completed"),
        (None, "cancelled"),
    ]
    await expect(page.locator("[data-task-id]")).to_have_count(0)


async def test_scripts_in_a_plugins_html_run_live_and_after_a_reload(open_page, serve, model, ask, tmp_path):
    html = (
        '<p id="out"></p><script type="application/json">"data"</script><script src="/assets/first.js"></script>'
        "<script>out.append(loaded, JSON.parse(out.nextSibling.textContent))</script>"
        '<script type="module">out.append("!")</script>'
    )
    (tmp_path / "first.js").write_text("window.loaded = 'external '")
    (tmp_path / "widget.py").write_text(
        "from datasette import hookimpl\nfrom datasette_agent.tools import AgentTool\n"
        f"async def widget():\n    'Draw.'\n    return {{'_html': {html!r}}}\n"
        "register_agent_tools = hookimpl(lambda: [AgentTool.from_function(widget)])"
    )
    page = await open_page(serve("--model-url", model.url, "--plugins-dir", tmp_path, "--static", f"assets:{tmp_path}"))
    model.will(call("widget"))
    await ask(page, "Draw")
    await expect(page.locator("#out")).to_have_text("external data!")
    await page.reload()
    await expect(page.locator("#out")).to_have_text("external data!")


async def test_the_jump_menu_starts_a_chat_from_any_page(page, server):
    await page.goto(server.url.replace("-/agent", "chinook/Genre"))
    await page.keyboard.press("/")
    await page.get_by_label("Start a new agent chat").click()
    await page.keyboard.type("a/b")
    await page.keyboard.press("Shift+Enter")
    await page.keyboard.type("c\n")
    await expect(page.locator(".agent-markdown")).to_have_text("Done.")
    assert await page.locator(".agent-user p").inner_text() == "a/b\nc"


async def test_a_user_who_may_not_run_sql_is_not_sent_away_nor_offered_it(browser, serve, model):
    rules = ["-s", "default_allow_sql", "false", "-s", "permissions.datasette-agent", "true"]
    page = await browser.new_page()
    await page.goto(serve("--model-url", model.url, *rules).url)
    await expect(page.locator(".agent-welcome")).to_contain_text("can still read any table that you may view")
    await expect(page.locator("main")).not_to_contain_text("/sql")


async def test_a_formula_in_an_answer_keeps_its_signs(page, model, ask):
    model.will("It is *net*: price*qty*(1-discount), or 2*3*4.")
    await ask(page, "How?")
    await expect(page.locator(".agent-markdown")).to_have_text("It is net: price*qty*(1-discount), or 2*3*4.")
