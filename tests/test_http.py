import re
import stat

import pytest
from datasette.utils import StartupError

from datasette_agent.storage import storage_of
from datasette_agent.testing import Chat, call
from datasette_agent.web.routes import ROUTES

ANA = {"id": "ana"}


def paths(conversation):
    filled = {"id": conversation, "request": "x", "seq": 1, "format": "md", "database": "data", "table": "vendors"}
    filled |= dict.fromkeys(["document", "run"], "0" * 26)
    open_to_all = ("/sign-in", "/shared/{token}")
    return [(method, "/-/agent" + path.format_map(filled)) for method, path, _ in ROUTES if path not in open_to_all]


async def test_every_route_checks_permission_method_and_owner(site):
    chat, request = await site.chat(), site.datasette.client.request
    for (method, path), (_, unknown) in zip(paths(chat.id), paths("0" * 26), strict=True):
        refused = await request(method, path)
        assert refused.status_code == 403 and "permissions: {datasette-agent" in refused.text
        assert (await request("PUT", path, actor=ANA)).status_code == 405
        if path != unknown:
            assert (await request(method, path, actor={"id": "ben"}, json={})).status_code == 403
            assert (await request(method, unknown, actor=ANA, json={})).status_code == 404


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"\xff", b"[" * 100_000, b'{"message": 1, "ok": 1}', b'{"message": " "}', b'{"message": NaN}'],
)
async def test_bad_bodies_get_a_clear_error(site, body):
    chat = await site.chat()
    for path in ("/stream", "/question/x", "/task/x/complete"):
        response = await site.datasette.client.post(f"/-/agent/{chat.id}{path}", content=body, actor=ANA)
        assert response.status_code in (400, 404) and response.json()["error"]
    assert (await chat.get("/poll")).json() == {"agent_status": None, "message_count": 0}


async def test_awkward_messages(site):
    chat = await site.chat()
    assert (await chat.post("/stream", {"message": "x" * 200_001})).status_code == 413
    response = await site.datasette.client.post(
        f"/-/agent/{chat.id}/stream", content=rb'{"message": "</script>\ud83d\u0000\r\n\"x"}', actor=ANA
    )
    assert "event: done" in response.text
    assert "</script>?" not in (await chat.get()).text
    assert (await chat.get("/markdown")).headers["content-disposition"] == 'attachment; filename="script-x.md"'
    assert (await chat.get("/events?after=x")).status_code == 400


async def test_each_anonymous_browser_has_its_own_history_across_restarts(make_site):
    site = await make_site(config={"permissions": {"datasette-agent": True}})
    created = await site.datasette.client.post("/-/agent/api/conversations")
    path, cookies = f"/-/agent/{created.json()['conversation_id']}", dict(created.cookies)
    await site.datasette.client.post(f"{path}/stream", json={"message": "my secret"}, cookies=cookies)
    await site.restart()
    get = site.datasette.client.get
    assert "my secret" in (await get("/-/agent", cookies=cookies)).text
    assert "my secret" not in (await get("/-/agent")).text
    forged = {name: value.partition(".")[0] + ".x" for name, value in cookies.items()}
    assert [(await get(path, cookies=jar)).status_code for jar in (cookies, {}, forged)] == [200, 403, 403]


async def test_history_is_private_on_disk_and_outlives_a_restart(site, state, state_url):
    chat = await site.chat()
    site.model.will(call("sql_query", database="data", sql="select name from vendors"), "Two vendors.")
    await chat.send("x" * 101)
    await site.restart(chat)
    await chat.send("more")
    assert "Two vendors." in str(site.model.requests[-1]["messages"])
    markdown = (await chat.get("/markdown")).text
    assert re.findall(r"^(?:#+ .*|</?details>)", markdown, re.M) == [
        f"# {'x' * 100}...", "## User", "## Agent", "<details>", "</details>", "## User", "## Agent",
    ]  # fmt: skip
    assert state_url or stat.S_IMODE(storage_of(site.datasette).path.stat().st_mode) == 0o600
    assert site.sql("select count(*) from sqlite_master where name like '%agent%'") == [(0,)]


async def test_state_from_a_newer_release_is_refused_and_left_alone(site, state):
    await storage_of(site.datasette).write(lambda db: db.execute("insert into datasette_agent_migrations values (999)"))
    await site.datasette.invoke_shutdown()
    with pytest.raises(StartupError, match="newer datasette-agent"):
        await site.start()


@pytest.mark.parametrize("state_url", [None])
async def test_a_site_with_nowhere_to_write_says_so(make_site, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "file"))
    monkeypatch.setenv("HOME", str(tmp_path / "file"))
    chat = await (await make_site()).chat()
    assert (await chat.send("hi")).text == "Done."
    assert '"temporary": true' in (await chat.get()).text


async def test_lists_and_transcripts_come_in_pages(site):
    for number in range(53):
        chat = await site.chat()
        await chat.send(f"/sql select {number}")
    first = (await site.datasette.client.get("/-/agent/api/history", actor=ANA)).json()
    rest = (await site.datasette.client.get("/-/agent/api/history", params={"next": first["next"]}, actor=ANA)).json()
    titles = [item["title"] for item in first["conversations"] + rest["conversations"]]
    assert titles == [f"/sql select {number}" for number in reversed(range(53))] and rest["next"] is None
    for number in range(24):
        await chat.send(f"/sql select {number}")
    latest = (await chat.get("/earlier")).json()["entries"]
    earlier = (await chat.get(f"/earlier?before={latest[0]['seq']}")).json()["entries"]
    assert [entry["seq"] for entry in earlier + latest] == list(range(1, 25 * 6 + 1)) and len(latest) == 20 * 6


async def test_links_appear_for_permitted_actors_under_base_url(make_site):
    site = await make_site(config={"settings": {"base_url": "/tools/"}})
    home = await site.datasette.client.get("/", actor=ANA)
    assert home.text.count('href="/tools/-/agent"') == 2 and "makeJumpSections" in home.text
    assert "/-/agent" not in (await site.datasette.client.get("/")).text
    chat = await Chat.start(site.datasette)
    assert (await chat.send("/sql select 1")).results[0]["_edit_sql_url"] == "/tools/data/-/query?sql=select+1"


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"plugins": {"datasette-agent": {"max_step": 3}}}, "max_step. Did you mean max_steps"),
        ({"plugins": {"datasette-agent": {"query_seconds": 0}}}, "query_seconds: Input should be greater than 0"),
        (
            {"databases": {"data": {"plugins": {"datasette-agent": {"instruction": ""}}}}},
            "databases.data.*instructions",
        ),
    ],
)
async def test_settings_are_checked_at_start_up(make_site, config, message):
    with pytest.raises(StartupError, match=message):
        await make_site(config=config)


async def test_errors_do_not_put_cookies_in_the_log(site, capfd):
    await site.datasette.client.get("/data/-/query.json?sql=nonsense", cookies={"session": "s3cret"})
    await site.datasette.client.get(f"/-/agent/{'0' * 26}", actor=ANA, cookies={"session": "s3cret"})
    assert "locals" not in "".join(capfd.readouterr())


@pytest.mark.parametrize("path", ["/-/agent/changes/undo", "/-/agent/explore"])
async def test_a_form_that_is_not_utf8_is_refused(make_site, path):
    site = await make_site(grant=["datasette-agent-explore"])
    headers = {"content-type": "application/x-www-form-urlencoded"}
    response = await site.datasette.client.post(path, content=b"database=\xff", headers=headers, actor=ANA)
    assert response.status_code == 400 and "UTF-8" in response.text
