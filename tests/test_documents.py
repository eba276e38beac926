import pytest

from datasette_agent.testing import call

pytestmark = pytest.mark.usefixtures("state")

ANA = {"id": "ana"}


class Desk:
    """One conversation, with one document."""

    def __init__(self, site, chat):
        self.site, self.chat, self.id = site, chat, None

    async def agent(self, command, **arguments):
        self.site.model.will(call("document", command=command, id=self.id, **arguments))
        self.turn = await self.chat.send("go")
        result = next(iter(self.turn.results), {})
        self.id = self.id or result.get("id")
        return result

    async def user(self, path="", actor=ANA, **body):
        url, client = f"/-/agent/api/documents/{self.id}{path}", self.site.datasette.client
        return await (client.post(url, json=body, actor=actor) if body else client.get(url, actor=actor))

    async def text(self):
        return (await self.user()).json()["content"]


@pytest.fixture
async def desk(make_site):
    site = await make_site(grant=["store-query", "execute-write-sql", "delete-row"])
    return Desk(site, await site.chat())


async def test_every_command_and_the_history(desk):
    await desk.agent("create", title="Fruit", content="fig\nplum")
    await desk.agent("insert", insert_line=2, new_str="pear\n")
    assert "out of range" in (await desk.agent("insert", insert_line=9, insert_text="x"))["error"]
    assert "needs old_str" in (await desk.agent("str_replace", new_str="x"))["error"]
    await desk.agent("edit", edits=[{"operation": "str_replace", "old_str": "fig", "new_str": "kiwi"}])
    assert (await desk.agent("view", view_range=[1, 2]))["content"] == "1:\tkiwi\n2:\tplum"
    await desk.agent("undo_edit")
    await desk.site.restart(desk.chat)
    assert await desk.text() == "fig\nplum\npear\n"
    assert (await desk.user("/restore", version=1)).json()["content"] == "fig\nplum"
    assert [v["by"] for v in (await desk.user("/versions")).json()["versions"]] == ["agent"] * 4 + ["user"]
    download = await desk.site.datasette.client.get(f"/-/agent/documents/{desk.id}/download", actor=ANA)
    assert (download.text, download.headers["content-disposition"]) == ("fig\nplum", 'attachment; filename="fruit.md"')


async def test_neither_side_overwrites_the_other(desk):
    await desk.agent("create", content=(base := "one\ntwo\nthree\n"))
    await desk.agent("str_replace", old_str="three", new_str="3")
    assert (await desk.user("/save", base=base, content="zero\n" + base)).json()["content"] == "zero\none\ntwo\n3\n"
    assert (await desk.user("/save", base=base, content="one\ntwo\nIII\n")).status_code == 409
    for command, arguments in (("insert", {"insert_line": 1, "insert_text": "x"}), ("undo_edit", {})):
        assert "has changed" in (await desk.agent(command, **arguments))["error"]
    await desk.agent("view")
    assert "would take that back" in (await desk.agent("undo_edit"))["error"]
    assert await desk.text() == "zero\none\ntwo\n3\n"
    assert "limit" in (await desk.user("/save", base=await desk.text(), content="x" * 1_000_001)).json()["error"]


async def test_a_document_is_private_to_its_owner(desk):
    await desk.agent("create", title="Secret plan", content="walrus")
    ben, client = {"id": "ben"}, desk.site.datasette.client
    for path, body in (
        ("", {}),
        ("/versions", {}),
        ("/save", {"base": "", "content": ""}),
        ("/restore", {"version": 1}),
    ):
        assert (await desk.user(path, ben, **body)).status_code == 404
    for path in ("", "/download", "/image"):
        assert (await client.get(f"/-/agent/documents/{desk.id}{path}", actor=ben)).status_code == 404
    assert ["Secret plan" in (await client.get("/-/agent/documents", actor=a)).text for a in (ANA, ben)] == [
        True,
        False,
    ]
    assert "no document" in (await desk.site.use("document", actor="ben", command="view", id=desk.id))["error"]
    assert (await desk.site.use("document", command="view"))["documents"][0]["title"] == "Secret plan"


async def test_the_model_hears_of_broken_svg(desk):
    assert "not well-formed" in (await desk.agent("create", kind="svg", content="<svg><rect></svg>"))["warning"]
    assert "warning" not in await desk.agent("str_replace", old_str="<rect>", new_str="<rect/>")


async def test_a_stored_query_is_opened_run_and_saved_back_as_it_was_approved(desk):
    datasette = desk.site.datasette
    await datasette.add_query(
        "data", "names", "select name from vendors", source="user", owner_id="ana", is_private=True
    )
    assert "may view" in (await desk.site.use("document", actor="ben", command="create", query="names"))["error"]
    await desk.agent("create", query="names")
    await desk.agent("str_replace", old_str="vendors", new_str="vendors where id = :id")
    assert '[["Birch"]]' in (await desk.user("/run", params={"id": 2})).json()["output"]
    await desk.agent("save")
    question = desk.turn.first("question")
    assert "<ins>+select name from vendors where id = :id</ins>" in question["html"]
    await desk.user("/save", base=await desk.text(), content="select 'typed since'")
    again = (await desk.chat.answer(question, True)).first("question")
    assert (await datasette.get_query("data", "names")).sql == "select name from vendors"
    assert (await desk.chat.answer(again, True)).results[0]["ok"]
    assert (await datasette.get_query("data", "names")).sql == "select 'typed since'"


async def test_a_sql_document_that_writes_asks_first_and_can_become_a_new_query(desk):
    await desk.agent("create", kind="sql", title="Purge", content="delete from payments where id > :n")
    assert (await desk.user("/run", params={"n": 100})).json() == {"conversation_id": desk.chat.id}
    assert "20 rows removed" in (await desk.chat.get("/events")).text
    await desk.agent("save", query="purge")
    await desk.chat.answer(desk.turn.first("question"), True)
    assert (await desk.site.datasette.get_query("data", "purge")).is_write
    assert desk.site.sql("select count(*) from payments") == [(120,)]


async def test_both_sides_can_rename_and_a_download_keeps_the_titles_letters(desk):
    await desk.agent("create", title="Fruit", content="fig")
    assert (await desk.agent("rename", title="Obst"))["_document"]["title"] == "Obst"
    assert (await desk.user("/rename", title=" ")).status_code == 400
    assert (await desk.user("/rename", title="Q4: Übersicht\r\n")).json() == {"title": "Q4: Übersicht"}
    download = await desk.site.datasette.client.get(f"/-/agent/documents/{desk.id}/download", actor=ANA)
    assert download.headers["content-disposition"] == "attachment; filename*=UTF-8''q4-%C3%BCbersicht.md"


async def test_a_sql_document_gives_the_same_rows_as_a_download_and_as_a_stored_query(desk):
    sql = "select vendor_id from payments group by 1 having sum(amount) > :least"
    client, values = desk.site.datasette.client, {"least": 5450}
    await desk.agent("create", kind="sql", content=sql)
    csv = await client.get(f"/-/agent/documents/{desk.id}/csv", params={"params": '{"least": 5450}'}, actor=ANA)
    assert csv.text.split() == ["vendor_id", "1"]
    await desk.agent("save", query="big")
    assert "write (:least + 0)" in desk.turn.first("question")["text"]
    for _ in range(2):  # and saving again adds nothing
        await desk.agent("save", query="big", params=values)
        await desk.chat.answer(desk.turn.first("question"), True)
        assert (await client.get("/data/big.json", params=values, actor=ANA)).json()["rows"] == [{"vendor_id": 1}]
        assert await desk.text() == sql.replace(":least", "(:least + 0)")
