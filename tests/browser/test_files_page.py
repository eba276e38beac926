import asyncio

from playwright.async_api import expect

SALES = "Sales report\n\nzip;amount;day\n01234;1.234,5;03/04/2026\n10115;7;05/06/2026\n"
DROP = """([type, files]) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of files) dataTransfer.items.add(new File([text], name));
    document.querySelector("h1").dispatchEvent(new DragEvent(type, {dataTransfer, bubbles: true, cancelable: true}));
}"""


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).last


async def choose(page, path, content):
    await asyncio.to_thread(path.write_text, content)
    async with page.expect_file_chooser() as chooser:
        await page.get_by_role("button", name="Attach").press("Enter")
    await (await chooser.value).set_files(path)


async def test_drop_choose_rename_approve_and_undo(page, ask, accessible):
    await page.set_viewport_size({"width": 375, "height": 700})
    files = [["sales.csv", SALES], ["more.json", '[{"a": "<b>1</b>"}]']]
    await expect(page.get_by_label("Message")).to_be_focused()
    await page.evaluate(DROP, ["dragenter", files])
    await expect(page.get_by_text("Drop a CSV")).to_be_visible()
    await page.evaluate(DROP, ["drop", files])
    await expect(page.get_by_text("Drop a CSV")).to_be_hidden()
    await button(page, "Day first: 2026-04-03").click()
    card = page.locator(".agent-pending")
    await expect(card.locator("th")).to_have_text(["zip text", "amount real", "day date"])
    await expect(card.locator("tbody tr").first.locator("td")).to_have_text(["01234", "1234.5", "2026-04-03"])
    await expect(page.get_by_role("list", name="Files")).to_contain_text("more.jsonWaiting for the step above")
    await card.get_by_text("Change the name").click()
    await card.get_by_label("Table", exact=True).fill("other")
    await expect(card.get_by_role("alert")).to_contain_text("Choose Preview again")
    await expect(button(page, "Yes")).to_be_disabled()
    await button(page, "Yes").press("Enter")
    await expect(button(page, "Preview again")).to_be_focused()
    await card.get_by_label("Table", exact=True).fill("sales")
    await expect(button(page, "Yes")).to_be_enabled()
    await expect(card.get_by_role("alert")).to_be_hidden()
    await card.get_by_label("Table", exact=True).fill("other")
    assert await page.evaluate("document.documentElement.scrollWidth") == 375
    await accessible(page)
    for name, outcome in (("Track", "The name Track is in use"), ("orders", "as the table orders?")):
        await card.get_by_label("Table", exact=True).fill(name)
        await page.keyboard.press("Enter")
        await expect(page.get_by_text(outcome)).to_be_visible()
    await button(page, "Yes").click()
    await expect(card.locator("td")).to_have_text(["<b>1</b>"])  # the second file's turn has come
    await page.reload()
    await button(page, "No").click()
    await ask(page, "/sql select sum(amount) + 1 from orders")
    await expect(page.get_by_role("cell", name="1,242.5")).to_be_visible()
    await button(page, "Undo").click()
    await expect(card).to_contain_text("This drops the table orders, with its 2 rows.")
    await button(page, "Yes").click()
    await expect(button(page, "Redo")).to_be_visible()


async def test_refusals_progress_and_cancel(serve, open_page, accessible, eventually, tmp_path):
    page = await open_page(serve("-s", "plugins.datasette-agent.max_upload_bytes", "20000000"))
    sent = []
    page.on("request", lambda request: "/upload?" in request.url and sent.append(request))
    for name, content, words in (("a.pdf", "x", "is not a CSV"), ("a.csv", "x" * 20_000_001, "limit of 20 MB")):
        await choose(page, tmp_path / name, content)
        await expect(page.get_by_role("alert")).to_contain_text(words)
    assert sent == []
    await choose(page, tmp_path / "a.json", "[1,")
    await expect(page.get_by_role("alert")).to_contain_text("a.json cannot be read. It is not valid JSON")
    await accessible(page)

    await choose(page, tmp_path / "long.csv", "a,b\n" + "1,2\n" * 4_900_000)
    bar = page.get_by_role("progressbar", name="Reading long.csv")
    await eventually(lambda: bar.evaluate("bar => bar.value > 0 && bar.value < 1"))
    await button(page, "Cancel long.csv").click()
    await expect(page.get_by_role("list", name="Files")).to_be_hidden()
    await expect(page.get_by_label("Message")).to_be_focused()
    await eventually(lambda: not list(tmp_path.glob("home/*/uploads/*")))


async def test_a_file_is_added_to_a_table_that_exists(page, accessible, tmp_path):
    await choose(page, tmp_path / "new.csv", "name\nSka\nZouk\n")
    card = page.locator(".agent-pending")
    await card.get_by_text("add to a table").click()
    await card.get_by_label("Add the rows").check()
    await expect(button(page, "Yes")).to_be_disabled()
    await accessible(page)
    await card.get_by_label("Table", exact=True).fill("genre")
    await button(page, "Preview again").click()
    await expect(card.locator("h3")).to_have_text("Genre: 2 rows added")
    await button(page, "Yes").click()
    await expect(page.get_by_text("Applied. Genre: 2 rows added")).to_be_visible()
