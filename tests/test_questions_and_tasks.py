import asyncio

import pytest

from datasette_agent.testing import Reply, Turn, call

pytestmark = pytest.mark.usefixtures("state")


async def test_three_kinds_of_question_across_a_restart(site, examples):
    site.model.will(call("order_lunch"))
    chat = await site.chat()
    turn = await chat.send("Lunch, please")
    choice = turn.first("question")
    assert turn.events[-1] == ("done", {"question_pending": True})
    assert (choice["question_type"], choice["options"], choice["call_key"]) == (
        "choice",
        ["Soup", "Salad"],
        "id:call_1",
    )
    assert (await chat.post(f"/question/{choice['id']}", {"answer": "Cake"})).status_code == 400
    text = (await chat.answer(choice, "Soup")).first("question")
    await site.restart(chat)
    assert (await chat.post(f"/question/{text['id']}", {"answer": True})).status_code == 400
    boolean = (await chat.answer(text, "hot")).first("question")
    assert (boolean["ask_index"], boolean["html"]) == (2, "<pre>Soup &lt;hot&gt;</pre>")
    assert (await chat.post(f"/question/{boolean['id']}", {"answer": 1})).status_code == 400
    answers = await asyncio.gather(*(chat.post(f"/question/{boolean['id']}", {"answer": True}) for _ in range(5)))
    assert sorted(answer.status_code for answer in answers) == [200, 400, 400, 400, 400]
    assert examples["order_lunch"]["ORDERS"] == [("Soup", "hot")]
    assert "**Answer:** Soup (ana, 20" in (await chat.get("/markdown")).text


async def test_a_message_declines_the_question_and_reaches_the_model(site, examples):
    site.model.will(Reply(calls=[("order_lunch", {}), ("count_words", {"text": "a"})]))
    chat = await site.chat()
    turn = await chat.send("Lunch, please")
    assert turn.results[0]["count"] == 1  # its sibling finishes
    assert (await chat.send("no, only coffee")).text == "Done."
    assert (
        site.model.results[0]["cancelled"] and site.model.requests[-1]["messages"][-1]["content"] == "no, only coffee"
    )
    assert (await chat.post(f"/question/{turn.first('question')['id']}", {"answer": "Soup"})).status_code == 400


async def test_two_calls_that_ask_keep_their_answers_apart(site, examples):
    site.model.will(Reply(calls=[("order_lunch", {}), ("order_lunch", {})]))
    chat = await site.chat()
    turn = await chat.send("Lunch for two")
    script = {"id:call_1": iter(["Soup", "a", True]), "id:call_2": iter(["Salad", "b", True])}
    while questions := turn.all("question"):
        turn = await chat.answer(questions[0], next(script[questions[0]["call_key"]]))
    assert [(result["dish"], result["note"]) for result in site.model.results] == [("Soup", "a"), ("Salad", "b")]


@pytest.fixture
async def task(site, examples):
    site.model.will(call("pick_colour", start="#123456"))
    chat = await site.chat()
    turn = await chat.send("go")
    assert turn.events[-1] == ("done", {"browser_task_pending": True}) and "#123456" not in str(
        turn.first("browser_task")
    )
    return chat, f"/task/{turn.first('browser_task')['id']}"


async def test_a_task_is_claimed_once_and_completed_once(site, task):
    chat, path = task
    assert (await chat.post("/resume")).json()["state"] == "pending"
    claims = [claim.json() for claim in await asyncio.gather(*(chat.post(f"{path}/claim") for _ in range(3)))]
    assert [claim["task"]["payload"] for claim in claims if claim["ok"]] == [{"start": "#123456"}]
    assert [claim["state"] for claim in claims if not claim["ok"]] == ["running", "running"]
    await site.restart(chat)
    too_large = await chat.post(f"{path}/complete", {"ok": True, "result": "x" * 600_000})
    assert (too_large.status_code, too_large.json()["error"]["code"]) == (400, "result_too_large")
    assert "Use this colour" in (await chat.get()).text
    turn = await chat.stream(f"{path}/complete", {"ok": True, "extra": 1, "outcome": "forged"})
    assert (turn.results, turn.text) == ([{"ok": True, "extra": 1, "outcome": "completed"}], "Done.")
    again = await chat.post(f"{path}/cancel")
    assert (again.status_code, again.json()["state"]) == (400, "completed")
    assert "Use this colour" not in (await chat.get()).text
    assert (await chat.post("/resume")).json()["state"] == "not_suspended"


async def test_a_task_can_be_skipped(task):
    chat, path = task
    assert (await chat.stream(f"{path}/cancel")).results[0]["outcome"] == "cancelled"


async def test_a_task_expires_with_no_page_open_and_after_a_restart(site, examples, eventually):
    site.model.will(call("pick_colour", seconds=0.5))
    chat = await site.chat()
    task = (await chat.send("go")).first("browser_task")
    await site.restart(chat)
    await eventually(lambda: len(site.model.requests) == 2)
    assert site.model.results[0]["outcome"] == "expired"
    assert (await chat.post(f"/task/{task['id']}/complete", {"ok": True})).json()["state"] == "expired"
    assert Turn.parse((await chat.post("/resume")).text).text == "Done."
    assert (await chat.post("/resume")).status_code == 400
