"""Search, export, sharing, editing, results and the page, on a usual history and on one ten times as large."""

import json
import statistics
import time

from datasette_agent.testing import Reply, call

from .rig import Site, calls_then_answers, chromium, median, milliseconds

SQL = "select TrackId, Name, Milliseconds from Track limit 25"
CHART = {"sql": "select InvoiceDate, Total from Invoice", "chart_type": "line", "x": "InvoiceDate", "y": "Total"}
ANSWER = "The **longest** track of these is the one in the first row, by a wide margin. " * 4
WATCH_FRAMES = """() => {
    window.frames_ = []; let last = performance.now();
    const tick = (now) => { frames_.push(now - last); last = now; requestAnimationFrame(tick) };
    requestAnimationFrame(tick);
}"""
SCROLL = """async () => {
    const scroller = document.querySelector(".agent-scroller");
    for (let step = 0; step < 300; step++) {
        scroller.scrollTop += 100;
        await new Promise(requestAnimationFrame);
    }
}"""


def filled(site, messages):
    chat = site.chat()
    for number in range(messages):
        tool = call("sql_query", database="chinook", sql=SQL, display="both")
        site.model.default = calls_then_answers(
            tool if number % 10 else call("render_chart", database="chinook", **CHART), ANSWER
        )
        site.send(chat, f"Question {number} about topic{number}")
        site.model.requests.clear()
    return chat


def over_http(site, chat, messages):
    for number in range(messages * 10):
        site.send(site.chat(), f"/sql select 'note{number}'")
    link = json.loads(site.request(f"{chat}/share", {"shared": True}))["url"]
    entries = json.loads(site.request(f"{chat}/earlier"))["entries"]
    last = max(entry["seq"] for entry in entries if entry["type"] == "message")
    reads = {
        "Search": "/-/agent/api/search?q=question+topic7",
        "Tokens and cost": f"{chat}/usage",
        "Export as HTML": f"{chat}/html",
        "The shared page": link,
    }
    return {
        "The first search, which indexes": milliseconds(lambda: site.request(reads["Search"])),
        **{name: median(lambda path=path: site.request(path), 3) for name, path in reads.items()},
        "Edit the last message": milliseconds(
            lambda: site.request(f"{chat}/edit", {"seq": last, "message": "/sql select 1"})
        ),
    }


def slow_frames(page):
    frames = page.evaluate("frames_.splice(0)")
    return statistics.quantiles(frames, n=20)[-1]


def on_the_page(site, chat, browser):
    page = browser.new_page(extra_http_headers={"x-actor": "ana"})
    started = time.perf_counter()
    page.goto(f"http://127.0.0.1:{site.port}{chat}")
    page.locator("article").last.wait_for()
    opened = time.perf_counter()
    page.evaluate("location.hash = 'm1'")
    page.locator("#m1").wait_for()
    times = {"Open the page": (opened - started) * 1000, "Load every message": (time.perf_counter() - opened) * 1000}
    page.evaluate(WATCH_FRAMES)
    page.evaluate(SCROLL)
    times["A frame while scrolling, 95th percentile"] = slow_frames(page)
    site.model.default = Reply("word " * 400 + "END", pause=0.01)
    page.locator("textarea").last.fill("More")
    page.keyboard.press("Enter")
    page.evaluate("frames_.length = 0")
    page.wait_for_function("document.querySelector('article:last-of-type').textContent.includes('END')", polling=500)
    return times | {"A frame while streaming, 95th percentile": slow_frames(page)}


def main(reference):
    columns = []
    with chromium() as browser:
        for messages in (50, 500):
            with Site() as site:
                chat = filled(site, messages)
                times = over_http(site, chat, messages) | on_the_page(site, chat, browser)
                columns.append(times | {"Delete": milliseconds(lambda chat=chat: site.request(f"{chat}/delete", {}))})
    print("| (ms) | 50 messages, 500 chats | 500 messages, 5,000 chats |")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{column[name]:,.0f}' for column in columns)} |")
