import asyncio
import random

import pytest

from datasette_agent.builtin.conversations import search as searching
from datasette_agent.storage import storage_of
from datasette_agent.testing import Chat, Reply, call

pytestmark = pytest.mark.usefixtures("state")

WRITER = ("execute-write-sql", "insert-row", "update-row", "delete-row")


async def search(site, query, actor="ana"):
    response = await site.datasette.client.get("/-/agent/api/search", params={"q": query}, actor={"id": actor})
    return response.json()["conversations"]


async def found(site, query, actor="ana"):
    return [hit["id"] for hit in await search(site, query, actor)]


async def said(site, *messages, actor="ana"):
    chat = await site.chat(actor)
    for message in messages:
        await chat.send(message)
    return chat


async def test_search_finds_messages_answers_and_sql_of_ones_own(site, model):
    model.will(
        "Done.", call("sql_query", database="data", sql="select sum(amount) from payments"), "Zürich's companies"
    )
    chat, other = await said(site, "first", "Who pays most?"), await said(site, "Who pays least?", actor="bo")
    for query in ("PAYING", "zurich company", "most amou", "first sum"):
        assert await found(site, query) == [chat.id], query
    for query in ("least", "amou most", "%", "_", "'", "", "\0"):
        assert await found(site, query) == [], query
    assert await found(site, "pay", "bo") == [other.id]
    [hit] = await search(site, "company")
    assert (hit["snippet"], hit["message"]) == ("Zürich's companies", 6)
    await chat.send("and now 東京都")
    assert await found(site, "東京 first") == [chat.id]


async def test_search_agrees_with_a_plain_scan(site):
    generator, words = random.Random(1), [f"w{letter}x" for letter in "abcdefghij"]
    texts = {}
    for _ in range(12):
        messages = [" ".join(generator.sample(words, 2)) for _ in range(2)]
        texts[(await said(site, *messages)).id] = set(" ".join(messages).split())
        wanted = generator.sample(words, 2)
        assert await found(site, " ".join(wanted)) == [id for id in reversed(texts) if texts[id] >= set(wanted)]


async def test_the_jump_menu_finds_conversations(site):
    chat = await said(site, "<b>Quarterly</b> revenues")

    async def jump(actor):
        response = await site.datasette.client.get("/-/jump.json?q=revenue+quarter", actor=actor)
        return [(match["name"], match["url"]) for match in response.json()["matches"] if match["type"] != "question"]

    assert await jump({"id": "ana"}) == [("<b>Quarterly</b> revenues", f"/-/agent/{chat.id}#m1")]
    assert await jump({"id": "bo"}) == await jump(None) == []


async def test_a_new_title_stays_and_is_searched(site):
    chat = await said(site, "hello")
    assert await found(site, "hello") == [chat.id]
    assert (await chat.post("/rename", {"title": " Tax\nreview "})).json() == {"title": "Tax review"}
    await chat.send("more")
    assert [hit["title"] for hit in await search(site, "tax hello")] == ["Tax review"]
    for title in ("", " ", "x" * 201, 5):
        assert (await chat.post("/rename", {"title": title})).status_code == 400


@pytest.mark.parametrize("action", ["rename", "delete", "edit", "share"])
async def test_only_the_owner_changes_a_conversation(site, action):
    chat = await said(site, "hello")
    body = {"title": "x", "seq": 1, "message": "x", "shared": True}
    assert (await Chat(site.datasette, {"id": "bo"}, chat.id).post(f"/{action}", body)).status_code == 403


@pytest.mark.parametrize("state_url", [None])
async def test_deleting_leaves_no_word_in_the_state_files(site, model):
    model.will("The answer is xylophonist.", "Kept.")
    chat, kept = await said(site, "marmalade " * 2000), await said(site, "stays")
    await chat.post("/share", {"shared": True})
    assert await found(site, "marmalade") == [chat.id]
    path = storage_of(site.datasette).path

    def stored():
        return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))

    assert b"marmalad" in stored() and b"xylophon" in stored()
    assert (await chat.post("/delete")).json() == {"deleted": True}
    assert b"marmalad" not in stored() and b"xylophon" not in stored() and chat.id.encode() not in stored()
    assert [(await chat.get(route)).status_code for route in ("", "/html", "/usage")] == [404] * 3
    assert await found(site, "marmalade") == [] and await found(site, "stays") == [kept.id]


async def test_deleting_ends_a_running_turn_and_its_queue(site, model, eventually):
    model.default = Reply("word " * 5000, pause=0.02)
    chat = await site.chat()
    first = asyncio.create_task(chat.send("one"))
    await eventually(lambda: model.requests)
    second = asyncio.create_task(chat.send("two"))

    async def is_queued():
        return (await chat.get("/poll")).json()["message_count"] == 2

    await eventually(is_queued)
    await chat.post("/delete")
    assert (await first).events[-1] == ("done", {"stopped": True})
    assert (await second).events[-1] == ("error", {"message": "This conversation has been deleted."})
    assert (await chat.get()).status_code == 404


async def test_a_change_can_be_undone_after_its_conversation_is_deleted(make_site, model):
    site = await make_site(grant=WRITER)
    chat = await site.chat()
    asked = (await chat.send("/sql delete from salaries")).first("question")
    change = (await chat.answer(asked, True)).results[0]["change_id"]
    await chat.post("/delete")
    assert change in (await site.datasette.client.get("/-/agent/changes", actor=chat.actor)).text
    other = await site.chat()
    await other.answer((await other.send(f"/undo {change}")).first("question"), True)
    assert site.sql("select count(*) from salaries") == [(1,)]


async def edited(chat, seq, message):
    identifier = (await chat.post("/edit", {"seq": seq, "message": message})).json()["conversation_id"]
    copy = Chat(chat.datasette, chat.actor, identifier)
    await copy.get("/events")  # until it rests
    return copy


async def seqs_of(chat):
    return {e["text"]: e["seq"] for e in (await chat.get("/earlier")).json()["entries"] if e["type"] == "message"}


def conversation_in(request):
    return [message["content"].rpartition("\n")[2] for message in request["messages"][1:]]


async def test_editing_goes_on_in_a_copy_without_what_came_later(site, model):
    model.will("A1", "A2", "A3", "B2")
    chat = await said(site, "one", "two", "three")
    copy = await edited(chat, (await seqs_of(chat))["two"], "deux")
    assert conversation_in(model.requests[-1]) == ["one", "A1", "deux"]
    assert list(await seqs_of(chat)) == ["one", "two", "three"]
    assert (await copy.get("/markdown")).text.startswith("# one (edited)")
    assert (await edited(chat, 1, "uno")) and conversation_in(model.requests[-1]) == ["uno"]
    for seq, message, status in ((2, "x", 404), (10**30, "x", 404), (1, " ", 400)):
        assert (await chat.post("/edit", {"seq": seq, "message": message})).status_code == status
    assert len((await site.datasette.client.get("/-/agent/api/history", actor=chat.actor)).json()["conversations"]) == 3


async def test_editing_a_message_that_had_queued(site, model, eventually):
    release = asyncio.Event()
    loop = asyncio.get_running_loop()
    model.will(lambda _: asyncio.run_coroutine_threadsafe(release.wait(), loop).result() and "A1", "A2", "A3")
    chat, sending = await site.chat(), []
    for message in ("one", "two", "three"):
        sending.append(asyncio.create_task(chat.send(message)))

        async def has_arrived(message=message):
            return message in await seqs_of(chat)

        await eventually(has_arrived)
    release.set()
    await asyncio.gather(*sending)
    await edited(chat, (await seqs_of(chat))["three"], "trois")
    assert conversation_in(model.requests[-1]) == ["one", "A1", "two", "A2", "trois"]


async def test_the_html_export_keeps_text_as_text(site, model):
    sql = "select '<script>x</script>' as \"<i>\", 9223372036854775801 as big, 0.1 + 0.2 as sum"
    model.will(call("sql_query", database="data", sql=sql), "**Bold** <img src=x> ![a](https://example.com/a.png)")
    response = await (await said(site, "<u>hi</u>")).get("/html")
    assert response.headers["content-disposition"] == 'attachment; filename="u-hi-u.html"'
    assert [tag for tag in ("<script", "<i>", "<u>", "<img", '<link rel="style') if tag in response.text] == []
    assert all(text in response.text for text in ("<strong>Bold</strong>", ">9223372036854775801<", ">0.3<"))


async def test_waiting_conversations_do_not_hold_up_the_index(make_site, monkeypatch):
    monkeypatch.setattr(searching, "BATCH", 2)
    site = await make_site(grant=WRITER)
    chats = [await said(site, "/sql delete from salaries") for _ in range(3)]
    assert len(await found(site, "salaries")) == len(chats)
