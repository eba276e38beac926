import re

from playwright.async_api import expect
from test_chat_page import button

from datasette_agent.testing import Reply, call


async def test_a_run_waits_for_approval_then_finishes_and_another_is_stopped(page, model):
    delete = call("execute_write_sql", database="chinook", statements=["delete from Genre where GenreId = 25"])
    model.will(delete, call("mark_finished", final_message="**Opera** is gone."), Reply("word " * 999, pause=0.05))
    await page.get_by_role("link", name="Background").click()
    await page.get_by_label("May ask me").check()
    await page.get_by_label("Goal").fill("Remove opera")
    await button(page, "Start").click()
    await expect(page.get_by_role("heading", name="Waiting for you 1")).to_be_visible()
    await page.get_by_text("Review and answer").click()
    await expect(page.locator("#agent-sidebar .agent-badge")).to_have_text("1")
    await button(page, "Yes").click()
    await expect(page.get_by_text("Finished", exact=True)).to_be_visible()
    await page.get_by_role("link", name="Background").click()
    await expect(page.locator("article strong")).to_have_text("Opera")
    await page.get_by_label("Goal").fill("Ramble")
    await page.keyboard.press("Enter")
    await button(page, "Stop").click()
    await expect(page.locator(".agent-status")).to_have_text(["Stopped", "Completed"])


async def test_a_result_appears_in_the_open_chat(page, model, ask):
    def reply(request):
        if "mark_finished" in str(request["tools"]):
            return Reply("a b c d", [("mark_finished", {"final_message": "Found gold."})], pause=0.2)
        return call("spawn_background_agent", goal="Dig") if len(request["messages"]) == 2 else "Started."

    model.default = reply
    await ask(page, "Dig")
    await expect(page.locator(".agent-card")).to_contain_text("Found gold.")


async def test_a_report_grows_live_and_its_figures_can_be_checked(page, server, model):
    def finding(request):
        text = f"## Rock leads\n\nIt has 1,297 tracks. {model.results[0]['cite']}"
        return Reply("a b c d", [("append_to_report", {"markdown_content": text})], pause=0.3)

    sql = "select count(*) from Track where GenreId = 1"
    model.will(call("sql_query", database="chinook", sql=sql), finding, call("mark_finished", final_message="Over."))
    await page.goto(server.url.replace("-/agent", "chinook/Track"))
    await page.locator("summary", has_text="Table actions").click()
    await page.get_by_text("Explore with AI agent").click()
    await button(page, "Explore").click()
    await expect(page.get_by_role("cell", name="Composer", exact=True)).to_be_visible()
    await page.locator("p", has_text="It has 1,297 tracks").get_by_role("link").click()
    await expect(page.get_by_role("dialog", name="Query").locator("td")).to_have_text("1,297")
    await button(page, "Run again").click()
    await expect(page.get_by_text("It gives the same now.")).to_be_visible()
    await page.keyboard.press("Escape")
    await expect(page.locator(".agent-status")).to_have_text("Completed")
    await page.get_by_label("More for this document").click()
    await page.get_by_text("Continue in a chat").click()
    await expect(page.get_by_label("Message")).to_have_value(re.compile("In the document"))


async def test_a_chat_leads_to_its_runs_question_and_the_change_can_be_undone(page, model, ask):
    def reply(request):
        is_first = len(request["messages"]) == 2
        if "mark_finished" not in str(request["tools"]):
            return call("spawn_background_agent", goal="Remove opera", may_ask=True) if is_first else "Started."
        delete = call("execute_write_sql", database="chinook", statements=["delete from Genre where GenreId = 25"])
        return delete if is_first else call("mark_finished", final_message="Gone.")

    model.default = reply
    await ask(page, "Tidy up")
    await page.get_by_text("Review and answer").click()
    await button(page, "Yes").click()
    await button(page, "Undo").click()
    await expect(page.locator(".agent-pending h3")).to_have_text("Genre: 1 row added")
