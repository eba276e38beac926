"""Many users at once, with a failing provider, clients that leave and a server that is killed.

No acknowledged message may be lost, no conversation stuck and no write doubled. The kills come in the first half, so
that the second shows whether memory grows.
"""

import http.client
import itertools
import json
import os
import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from datasette_agent.testing import Reply, Turn, call

from .rig import Site

TURNS, KILLS, USERS = int(os.environ.get("TURNS", "10000")), int(os.environ.get("KILLS", "10")), 50
QUERY = "select BillingCountry as country, sum(Total) as total from Invoice group by 1"
FAULTS = [
    Reply("Overloaded", status=500),
    Reply("Slow down", status=429),
    Reply("Bad request", status=400),
    Reply("Half an ans", finish=None),
    Reply(calls=[("sql_query", '{"sql": ')]),
    Reply(),
]
WORK = {
    "talk": lambda _: Reply("word " * 50),
    "read": lambda _: call("sql_query", database="chinook", sql=QUERY, display="both"),
    "chart": lambda _: call("render_chart", database="chinook", sql=QUERY, chart_type="barY", x="country", y="total"),
    "draft": lambda mark: call("document", command="create", title=mark, content="# Notes"),
    "write": lambda mark: call(
        "execute_write_sql", database="chinook", statements=[f"insert into marks values ('{mark}')"]
    ),
}


class Soak:
    def __init__(self, site):
        self.site, self.numbers = site, itertools.count()
        self.acknowledged, self.chats, self.seen = [], {}, Counter()
        self.chance = random.Random(0)

    def reply(self, request):
        self.site.model.requests.clear()
        if self.chance.random() < 0.05:
            self.seen["provider faults"] += 1
            return self.chance.choice(FAULTS)
        last = request["messages"][-1]
        asked = last["role"] == "user" and re.search(r"(\w+) (m\d+)$", last["content"])
        return WORK[asked[1]](asked[2]) if asked else "Done."

    def post(self, path, body, actor, leave=False):
        """The stream's events, if the client stayed for them."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.site.port, timeout=120)) as connection:
            connection.request("POST", path, json.dumps(body), {"x-actor": actor})
            response = connection.getresponse()
            assert response.status < 500, response.read()
            if response.status == 200 and "message" in body:
                self.acknowledged.append(body["message"])
            return Turn.parse("" if leave or response.status != 200 else response.read().decode())

    def one_turn(self, actor, chat, number, chance):
        kind, act = chance.choice([*WORK, "read", "/sql select 1 as"]), chance.random()
        turn = self.post(f"{chat}/stream", {"message": f"{kind} m{number}"}, actor, leave=act < 0.15)
        self.seen["clients that left"] += act < 0.15
        if act < 0.05:
            self.post(f"{chat}/stop", {}, actor)
        for question in turn.all("question")[: act < 0.9]:
            self.post(f"{chat}/question/{question['id']}", {"answer": act < 0.8}, actor)
        if turn.all("error") and act < 0.5:
            self.post(f"{chat}/retry", {}, actor)
        if act > 0.97:
            self.site.request(chance.choice([chat, f"{chat}/usage", "/-/agent/api/search?q=read"]), actor=actor)

    def user(self, actor):
        chance, chat = random.Random(actor), None
        while len(self.acknowledged) < TURNS:
            try:
                if not chat or chance.random() < 0.05:
                    self.chats[chat := self.site.chat(actor)] = actor
                self.one_turn(actor, chat, next(self.numbers), chance)
            except ConnectionError, http.client.HTTPException, ValueError:  # the server is down
                time.sleep(0.2)

    def until(self, share):
        while len(self.acknowledged) < share * TURNS:
            time.sleep(0.05)

    def check(self):
        site, state = self.site, self.site.folder / "internal.db"
        deadline = time.monotonic() + 60
        while site.sql("select 1 from datasette_agent_conversations where due_at is not null", state):
            assert time.monotonic() < deadline, "a conversation is stuck"
            time.sleep(0.5)
        for chat, actor in self.chats.items():
            assert site.send(chat, "/sql select 7", actor).results[-1]["rows"] == [[7]], f"{chat} is stuck"
        events = Counter(kind for (kind,) in site.sql("select type from datasette_agent_events", state))
        assert events["message"] == events["turn_started"] == events["turn_ended"] - events["turn_resumed"]
        stored = Counter(
            t for (t,) in site.sql("select data ->> 'text' from datasette_agent_events where type = 'message'", state)
        )
        assert all(stored[text] == 1 for text in self.acknowledged), "a message is lost or doubled"
        applied = """select count(*) from datasette_agent_events where type = 'call_finished'
                     and data ->> 'name' = 'execute_write_sql' and data ->> 'output' like '%change_id%'"""
        [(rows, distinct)], [(reported,)] = (
            site.sql("select count(*), count(distinct mark) from marks"),
            site.sql(applied, state),
        )
        assert rows == distinct == reported, (rows, distinct, reported)
        assert "Traceback" not in (log := (site.folder / "log").read_text()), log[log.find("Traceback") :][:3000]
        self.seen.update(
            {"acknowledged messages": len(self.acknowledged), "conversations": len(self.chats), "writes": rows}
        )


def main(reference):
    with Site() as site, ThreadPoolExecutor(USERS) as pool:
        site.sql("create table marks (mark text)")
        soak, started, memory = Soak(site), time.monotonic(), []
        site.model.default = soak.reply
        users = [pool.submit(soak.user, f"user{number}") for number in range(USERS)]
        for kill in range(1, KILLS + 1):
            soak.until(kill / KILLS / 2)
            site.kill()
            site.start()
        for tenth in range(6, 11):
            soak.until(tenth / 10)
            memory.append(round(site.memory_mb()))
        for user in users:
            user.result()
        soak.check()
        print(f"{TURNS:,} turns, {KILLS} kills, {time.monotonic() - started:.0f} s: {dict(soak.seen)}")
        print(f"Memory at each of the last five tenths (MB): {memory}")
