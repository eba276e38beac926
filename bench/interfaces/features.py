"""Each feature's data, scripted replies and proof that the work was done. `job.scale` is 1 or 10."""

import csv
import itertools
import json
from dataclasses import dataclass, field
from functools import cached_property

from datasette_agent.testing import call

from .. import files
from ..rig import CHINOOK, Site, calls_then_answers, postgres_server
from .users import ACTOR

ORDERS = 100_000


def orders(scale):
    return f"""
    pragma journal_mode = wal;
    create table orders (id integer primary key, reference text, city text, day text, amount real);
    with recursive n(i) as (select 1 union all select i + 1 from n where i < {ORDERS * scale})
    insert into orders select i, 'order-' || i, 'city ' || (i % 50), date('2000-01-01', (i % 9000) || ' days'), i % 997
    from n;
    """


def query(sql):
    return call("sql_query", database="shop", sql=sql, display="both")


def chart(points):
    sql = f"select day, sum(amount) as amount from orders group by day limit {points}"
    return call("render_chart", database="shop", sql=sql, chart_type="line", x="day", y="amount")


@dataclass
class Job:
    site: Site
    scale: int
    numbers: itertools.count = field(default_factory=itertools.count)

    def name(self, start):
        return f"{start}_{next(self.numbers)}"

    def model_will(self, *replies):
        self.site.model.default = calls_then_answers(*replies)

    @property
    def result(self):
        """The last that the model was told."""
        result = self.site.model.results[-1]
        assert "error" not in result, result
        return result

    @cached_property
    def long_chat(self):
        """Of 50 messages, among 500 short chats. Nine answers in ten have a table, and the tenth a chart."""
        site = self.site
        for number in range(500 * self.scale):
            site.send(site.chat(ACTOR), f"/sql select 'note{number}'", ACTOR)
        chat = site.chat(ACTOR)
        for number in range(50 * self.scale):
            self.model_will(query("select * from orders limit 25") if number % 10 else chart(100))
            site.send(chat, f"Question {number} about topic{number}", ACTOR)
            site.model.requests.clear()
        return chat


def question(job, user, timed):
    rows = 100 * job.scale
    job.model_will(query(f"select * from orders order by amount desc, id limit {rows}"))
    with timed("A question: 100 rows out of 100,000"):
        seen = user.ask("Which orders are largest?")
    assert "order-996" in seen and job.result["rows"]


def result(job, user, timed):
    rows = 10_000 * job.scale
    user.ask(f"/sql select * from orders limit {rows}")
    with timed("The last page of 10,000 rows"):
        assert f"order-{rows}" in user.last_page(rows)
    with timed("Downloading them"):
        assert user.download().count("\n") == rows + 1


def drawing(job, user, timed):
    job.model_will(chart(points := 200 * job.scale))
    with timed("A chart of 200 points, from 100,000 rows"):
        user.ask("Chart the days")
        user.sees_drawn("figure svg path")
    assert job.result["row_count"] == points


def write(job, user, timed):
    rows, total = 1_000 * job.scale, "select sum(amount) from orders"
    [(before,)] = job.site.sql(total)
    statement = f"update orders set amount = amount + 1 where id <= {rows}"
    job.model_will(call("execute_write_sql", database="shop", statements=[statement]))
    with timed("A write to 1,000 rows: preview and apply"):
        user.ask("Raise the first orders", approve=True)
    assert job.site.sql(total) == [(before + rows,)]
    with timed("Its undo, likewise"):
        user.ask("/undo", approve=True)
    assert job.site.sql(total) == [(before,)]


def file(job, user, timed):
    rows = 10_000 * job.scale
    for kind, make in (("csv", write_csv), ("xlsx", files.write_xlsx)):
        make(path := job.site.folder / f"{job.name('sales')}.{kind}", rows)
        with timed(f"Importing 10,000 rows of {kind}"):
            database = user.add_file(path)
        assert job.site.sql(f"select count(*) from {path.stem}", database) == [(rows,)]
        job.site.sql(f"drop table {path.stem}", database)


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text).writerows([files.HEADER, *itertools.islice(files.rows(), rows)])


def document(job, user, timed):
    text = "".join(f"Finding {number}: orders rose in **city {number % 50}**.\n\n" for number in range(100 * job.scale))
    job.model_will(call("document", command="create", title="Findings", content=f"{text}The end."))
    with timed("Creating a document of 100 paragraphs"):
        user.ask("Write it up")
        user.sees_drawn(".agent-panel", "The end.")
    job.model_will(call("document", command="str_replace", id=job.result["id"], old_str="The end", new_str="Finis"))
    with timed("Editing it"):
        user.ask("End it in Latin")
        user.sees_drawn(".agent-panel", "Finis.")
    assert job.result["version"] == 2


def saved_query(job, user, timed):
    site, sql = job.site, "select * from orders where id = 7"
    for _ in range(20 * job.scale - site.sql("select count(*) from queries", site.folder / "internal.db")[0][0]):
        site.request(f"{site.chat(ACTOR)}/save-query", {"database": "shop", "name": job.name("old"), "sql": sql}, ACTOR)
    job.model_will(call("save_query", database="shop", name=job.name("new"), sql=sql, is_private=False))
    with timed("Saving a query beside 20 others"):
        user.ask("Save it", approve=True)
    assert "order-7" in site.request(job.result["url"], actor=ACTOR)


def background(job, user, timed):
    goal, steps = job.name("goal"), [query(f"select * from orders where id = {n + 1}") for n in range(4 * job.scale)]
    job.model_will(*steps, call("mark_finished", final_message=f"Finished {goal}"))
    with timed("A background run of 4 queries"):
        assert f"Finished {goal}" in user.run_in_background(goal)
    assert len(job.site.model.results) == len(steps) and job.result["rows"]


def explorer(job, user, timed):
    finding = call("append_to_report", markdown_content="## Cities are alike")
    job.model_will(
        query("select city, count(*) from orders group by 1"), finding, call("mark_finished", final_message=".")
    )
    with timed("The explorer's report on 100,000 rows"):
        report = user.explore("shop", "orders", "Cities are alike")
    assert f"{ORDERS * job.scale:,}" in report and "Cities are alike" in report


def long_conversation(job, user, timed):
    chat = job.long_chat
    with timed("Opening a conversation of 50 messages"):
        assert "order-25" in user.reopen(chat)
    job.model_will(query("select * from orders limit 25"))
    with timed("Its next question"):
        assert "order-25" in user.ask("And again?")
    assert len(job.site.model.requests[-1]["messages"]) > 20


def search(job, user, timed):
    assert job.long_chat
    with timed("Searching 500 conversations"):
        assert "Question 37 about" in user.search("topic37")


def export(job, user, timed):
    user.reopen(job.long_chat)
    with timed("Exporting 50 messages as HTML"):
        assert user.export().count("about topic") >= 50 * job.scale


def share(job, user, timed):
    user.reopen(job.long_chat)
    with timed("Sharing them, and opening the link"):
        assert user.share().count("about topic") >= 50 * job.scale
    job.site.request(f"{job.long_chat}/share", {"shared": False}, ACTOR)


def evaluation(job, user, timed):
    samples = list(map(json.loads, CHINOOK.with_name("chinook-questions.jsonl").read_text().splitlines()))
    right = {f"{sample['question']} ({n})": sample["sql"] for n in range(job.scale) for sample in samples}
    lines = (json.dumps({"question": asked, "sql": sql}) + "\n" for asked, sql in right.items())
    (path := job.site.folder / "questions.jsonl").write_text("".join(lines))

    def reply(request):
        last = request["messages"][-1]
        asked = last["content"].splitlines()[-1]
        return call("sql_query", database="chinook", sql=right[asked]) if last["role"] == "user" else "Done."

    job.site.model.default = reply
    with timed("`eval` of 30 questions"):
        report = user.command("eval", path, "--json")
    assert json.loads(report)["passed"] == 30 * job.scale


def copy_state(job, user, timed):
    assert job.long_chat
    with postgres_server() as postgres:
        target = ["-s", "plugins.datasette-agent.state_url", postgres.url()]
        with timed("`copy-state` of all the above, to PostgreSQL"):
            report = user.command("copy-state", "--internal", "internal.db", *target)
    [(count,)] = job.site.sql("select count(*) from datasette_agent_conversations", job.site.folder / "internal.db")
    assert f"datasette_agent_conversations: {count:,} rows" in report


# With the method that an interface must have, to offer the feature.
FEATURES = {
    question: "ask",
    result: "download",
    drawing: "ask",
    write: "ask",
    file: "add_file",
    document: "ask",
    saved_query: "ask",
    background: "run_in_background",
    explorer: "explore",
    long_conversation: "reopen",
    search: "search",
    export: "export",
    share: "share",
    evaluation: "command",
    copy_state: "command",
}
