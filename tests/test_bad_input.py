"""Whatever a client sends to any route, the answer is never a 500."""

import inspect
import json
import re

import pytest

from datasette_agent.testing import call
from datasette_agent.web.routes import ROUTES
from datasette_agent.web.visit import Visit

ANA = {"id": "ana"}
RIGHTS = """datasette-agent-explore datasette-agent-background store-query execute-write-sql
            insert-row update-row delete-row create-table"""
VALID = {
    **dict.fromkeys(["message", "title", "goal", "content", "base", "query", "name", "extra_prompt", "answer"], "x"),
    **dict.fromkeys(["seq", "version"], 1),
    **dict.fromkeys(["ok", "shared", "may_ask"], True),
    "database": "data",
    "table": "vendors",
    "sql": "select 1",
    "params": {},
    "model": "scripted",
    "page": "/data/vendors",
    "conversation": None,
    "change": "x",
    "block": "{}",
    "upload": "x",
    "tables": None,
    "readings": None,
}
ODD = [None, True, -1, 10**30, 1e400, "", "\0", "\ud800", "%_'\"\n", "x" * 300_000, [[]], {"\ud800": [10**30]}]
ODD += [{"a": json.loads("[" * depth + "]" * depth)} for depth in (98, 5_000)]
BODIES = [b"", b"[]", b"\xff\xfe", b"[" * 100_000, b'{"message": NaN}', b"1" * 5_000, b"x" * 20_000_000]
ARGUMENTS = ["next", "after", "before", "version", "known", "q", "page", "database", "query", "token", "brief"]
ARGUMENTS += ["offset", "sort", "name", "table", "size", "desc"]
ODD_ARGUMENTS = [
    "-1",
    "9" * 40,
    "%00",
    "%ff%ed%a0%80",
    "%D9%A3",
    "~",
    "/data/~FF/~",
    "/data/vendors%3Fid__in=[1",
    "x" * 40_000,
]
ODD_NAMES = ["0" * 26, "0", "9" * 15, "%00", "~FF", "%ff"]


@pytest.fixture
async def site(make_site, model):
    site = await make_site(grant=RIGHTS.split())
    model.default = call("mark_finished", final_message="Done.")
    model.will(
        call("sql_query", database="data", sql="select * from payments"),
        call("document", command="create", kind="sql", title="Q", content="select :a"),
        call("execute_write_sql", database="data", statements=["delete from salaries"]),
    )
    chat = await site.chat()
    turn = await chat.send("go")
    model.default = lambda request: (
        call("mark_finished", final_message=".") if "mark_f" in str(request["tools"]) else "."
    )
    report = (await site.datasette.client.post("/-/agent/api/explore", json={"database": "data"}, actor=ANA)).json()
    result = next(e["seq"] for e in (await chat.get("/earlier")).json()["entries"] if e["type"] == "call_finished")
    site.report = report["report_id"]
    site.names = {
        "id": chat.id,
        "document": turn.results[1]["id"],
        "request": turn.first("question")["id"],
        "seq": result,
    }
    site.names |= {"run": report["agent_id"], "database": "data", "table": "vendors", "format": "md", "token": "0" * 32}
    return site


def names_read_by(function, depth=2):
    """The words in a view and in the helpers of ours that it calls. Trying every name everywhere takes minutes."""
    source = inspect.getsource(function)
    words = set(re.findall(r'"(\w+)"', source) + re.findall(r"(\w+)=(?:str|int|bool|dict)\b", source))
    for name in re.findall(r"(\w+)\(", source) if depth else ():
        helper = function.__globals__.get(name) or getattr(Visit, name, None)
        if inspect.isfunction(helper) and ".web." in helper.__module__:
            words |= names_read_by(helper, depth - 1)
    return words


def attempts(method, path, names):
    url = f"/-/agent{path}".format_map(names)
    for name in re.findall(r"{(\w+)}", path):
        yield from ((f"/-/agent{path}".format_map(names | {name: odd}), json.dumps(VALID)) for odd in ODD_NAMES)
    for odd in ODD_ARGUMENTS:
        yield from ((f"{url}?{name}={odd}", None) for name in ARGUMENTS if name in names["read"])
    if method == "POST":
        yield from ((url, body) for body in BODIES)
        yield from ((url, json.dumps(VALID | {key: odd})) for key in VALID if key in names["read"] for odd in ODD)


@pytest.mark.parametrize("part", range(2))
async def test_no_route_fails_on_bad_input(site, part, caplog):
    failures = []
    for method, path, view in sorted(ROUTES[part::2], key=lambda route: route[1].endswith("/delete")):
        names = site.names | ({"document": site.report} if "explore" in path else {})
        names["read"] = names_read_by(view)
        for url, body in attempts(method, path, names):
            response = await site.datasette.client.request(method, url, content=body, actor=ANA)
            if response.status_code >= 500 or "The turn failed" in response.text:
                failures.append(
                    (method, url[:100], repr(body)[:60], re.findall(r'"\w+": (?:"[^xsd/]|[^"tn1]).{,30}', str(body)))
                )
    assert failures == []
    assert [record.getMessage() for record in caplog.records if record.exc_info] == []
