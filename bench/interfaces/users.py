"""One user for each interface, with a method for each thing that it offers. Each returns once its result is seen."""

import json
import os
import time
from contextlib import contextmanager
from unittest import mock

from anyio.from_thread import start_blocking_portal
from datasette.app import Datasette

from datasette_agent.api import get_background_agent_status, start_background_agent
from datasette_agent.testing import Chat, Turn

from ..rig import chromium

ACTOR = "root"  # whose conversations the terminal shares
POLL_SECONDS = 0.01


class User:
    def __init__(self, site):
        self.site = site

    @classmethod
    @contextmanager
    def at(cls, site):
        yield cls(site)

    def sees_drawn(self, selector, text=""):
        """Only a page has anything to wait for."""


class Page(User):
    @classmethod
    @contextmanager
    def at(cls, site):
        with chromium() as browser:
            user = cls(site)
            user.page = browser.new_page(
                base_url=f"http://127.0.0.1:{site.port}", extra_http_headers={"x-actor": ACTOR}
            )
            yield user

    def sees_drawn(self, selector, text=""):
        """Looks at every frame, where Playwright's own waiting would look less and less often."""
        found = (
            "([selector, text]) => [...document.querySelectorAll(selector)].some((e) => e.textContent.includes(text))"
        )
        self.page.wait_for_function(found, arg=[selector, text])

    def _click(self, name):
        self.page.get_by_role("button", name=name, exact=True).last.dispatch_event("click")

    def _downloaded(self, text):
        with self.page.expect_download() as download:
            self.page.get_by_text(text).last.dispatch_event("click")
        return download.value.path().read_text()

    def _finish_turn(self, approve):
        self.turns += 1
        if approve:
            self.sees_drawn(".agent-pending button", "Yes")
            self._click("Yes")
        at_rest = "(n) => document.querySelectorAll('article[aria-busy=false]:not(:has(.agent-pending))').length == n"
        self.page.wait_for_function(at_rest, arg=self.turns)
        return self.page.locator("article").last.text_content()

    def new_chat(self):
        self.page.goto("/-/agent")
        self.turns = 0

    def ask(self, message, approve=False):
        self.page.locator("main textarea").last.fill(message)
        self.page.keyboard.press("Enter")
        return self._finish_turn(approve)

    def last_page(self, rows):
        self._click("Last")
        self.sees_drawn(".agent-pager [role=status]", f"{rows:,} of")
        return self.page.locator("tbody").last.text_content()

    def download(self):
        return self._downloaded("Download CSV")

    def add_file(self, path):
        self.page.locator("input[type=file]").set_input_files(path)
        self._finish_turn(approve=True)
        return self.site.files[0]

    def run_in_background(self, goal):
        self.page.goto("/-/agent/background")
        self.page.get_by_label("Goal").fill(goal)
        self.page.keyboard.press("Enter")
        self.sees_drawn("article:has(.agent-status)", f"Finished {goal}")
        return self.page.locator("main").text_content()

    def explore(self, database, table, finding):
        self.page.goto(f"/-/agent/explore/{database}/{table}")
        self._click("Explore")
        self.sees_drawn(".agent-status", "Completed")
        self.sees_drawn(".agent-panel", finding)
        return self.page.locator("body").text_content()

    def reopen(self, chat):
        self.page.goto(chat)
        self.sees_drawn("article")
        self.turns = self.page.locator("article").count()
        return self.page.locator("article").last.text_content()

    def search(self, words):
        self.page.get_by_label("Search conversations").fill(words)
        self.sees_drawn("#agent-sidebar [aria-live]", " found")
        return self.page.locator("#agent-sidebar").text_content()

    def export(self):
        self.page.get_by_label("More actions").click()
        return self._downloaded("Export HTML")

    def share(self):
        self._click("Share")
        self.sees_drawn("button", "Create link")
        self._click("Create link")
        self.sees_drawn("button", "Stop sharing")
        self.page.goto(self.page.get_by_label("Link").input_value())
        return self.page.locator("body").text_content()


class Client(User):
    """What HTTP and Python have in common: the routes of one conversation, by `self.call(path, body)`."""

    def ask(self, message, approve=False):
        return self._finish_turn(self.call("/stream", {"message": message}), approve)

    def _finish_turn(self, stream, approve):
        if approve:
            stream = self.call(f"/question/{Turn.parse(stream).first('question')['id']}", {"answer": True})
        self.turn = Turn.parse(stream)
        assert self.turn.first("done") == {}
        return stream

    def last_page(self, rows):
        return self.call(f"/rows/{self.turn.first('tool_result')['seq']}?offset={rows - 100}&size=100")

    def download(self):
        return self.call(f"/csv/{self.turn.first('tool_result')['seq']}")

    def export(self):
        return self.call("/html")

    def _ended(self, look, status):
        while (record := look())[status] in ("pending", "running"):
            time.sleep(POLL_SECONDS)
        assert record[status] == "completed", record
        return record


class Http(Client):
    def _api(self, path, body=None):
        return json.loads(self.site.request(f"/-/agent/api{path}", body, ACTOR))

    def new_chat(self):
        self.chat = self.site.chat(ACTOR)

    def call(self, path, body=None):
        return self.site.request(self.chat + path, body, ACTOR)

    def add_file(self, path):
        self._finish_turn(self.call("/import", self.site.upload(self.chat, path, ACTOR)), approve=True)
        return self.site.files[0]

    def run_in_background(self, goal):
        run = self._api("/background", {"goal": goal})["agent_id"]
        return self._ended(lambda: self._api(f"/background/{run}"), "status")["final_message"]

    def explore(self, database, table, finding):
        report = self._api("/explore", {"database": database, "table": table})["report_id"]
        return self._ended(lambda: self._api(f"/explore/{report}"), "agent_status")["content"]

    def reopen(self, chat):
        self.chat = chat
        return self.call("/earlier")

    def search(self, words):
        return str(self._api(f"/search?q={words}"))

    def share(self):
        return self.site.request(json.loads(self.call("/share", {"shared": True}))["url"], actor=ACTOR)


class Python(Client):
    """A Datasette in this process, on the server's files."""

    @classmethod
    @contextmanager
    def at(cls, site):
        with start_blocking_portal() as portal, mock.patch.dict(os.environ, site.environment):
            user, config = cls(site), json.loads((site.folder / "config.json").read_text())
            user.wait = portal.call
            user.datasette = Datasette(site.files, config=config, internal=site.folder / "internal.db")
            yield user
            portal.call(user.datasette.invoke_shutdown)

    def new_chat(self):
        self.chat = self.wait(Chat.start, self.datasette, {"id": ACTOR})

    def call(self, path, body=None):
        response = self.wait(self.chat.get, path) if body is None else self.wait(self.chat.post, path, body)
        return response.raise_for_status().text

    def run_in_background(self, goal):
        run = self.wait(start_background_agent, self.datasette, {"id": ACTOR}, goal)
        return self._ended(lambda: self.wait(get_background_agent_status, self.datasette, run), "status")[
            "final_message"
        ]

    def reopen(self, chat):
        self.chat = Chat(self.datasette, {"id": ACTOR}, chat.rpartition("/")[2])
        return self.call("/earlier")


class Terminal(User):
    """Each thing is a whole command, from the start of Python to its exit."""

    def command(self, name, *arguments, typed=""):
        return self.site.run("agent", name, *arguments, "-c", "config.json", typed=typed)

    def _chat(self, *arguments, typed=""):
        resuming, self.is_new = [] if self.is_new else ["--continue"], False
        options = ["--root", "--internal", "internal.db", *resuming]
        return self.command("chat", self.site.files[0], *options, *arguments, typed=typed)

    def new_chat(self):
        self.is_new = True

    def ask(self, message, approve=False):
        return self._chat("-p", message, typed="y\n" * approve)

    def add_file(self, path):
        self.command("chat", path, "-p", "/sql select 1")
        return max(self.site.folder.glob("*/files/*/files.db"), key=os.path.getctime)

    def reopen(self, chat):
        """It can only go on with the latest."""
        self.is_new = False
        return self._chat()
