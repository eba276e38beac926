import io
import os

import openpyxl
import pytest
from support.databases import undo_of_last

from datasette_agent.data.changes import transaction
from datasette_agent.storage import data_folder
from datasette_agent.testing import Turn

IMPORTER = ["create-table", "insert-row"]
SALES = b"Sales report\n\nzip;amount;day\n01234;1.234,5;25.03.2026\n10115;7;04.01.2026\n"
ROWS = [("01234", 1234.5, "2026-03-25"), ("10115", 7.0, "2026-01-04")]


@pytest.fixture
async def site(make_site):
    return await make_site(grant=[*IMPORTER, "drop-table", "update-row"], others={"spare": "create table t (a)"})


async def post_file(chat, content, name="sales.csv"):
    path = f"/-/agent/{chat.id}/upload"
    return await chat.datasette.client.post(path, params={"name": name}, content=content, actor=chat.actor)


async def upload(chat, content=SALES, name="sales.csv"):
    return Turn.parse((await post_file(chat, content, name)).text).first("done")


async def drop(chat, *file):
    return (await chat.stream("/import", await upload(chat, *file))).first("question")


async def approve(chat, message):
    return (await chat.answer((await chat.send(message)).first("question"), True)).results[0]


def staged():
    return list(data_folder().glob("uploads/*"))


async def test_preview_restart_approve_undo_and_redo(site, eventually):
    chat = await site.chat()
    question = await drop(chat)
    assert question["prompt"] == "Import sales.csv into data, as the table sales?"
    for words in ("sales: 2 rows, 3 columns", "zip <small>text", "<td>01234", "2026-03-25", "Sales report", "can undo"):
        assert words in question["html"]
    assert "amount (real): 1234.5, 7.0" in question["text"]
    assert site.sql("select name from sqlite_master where name = 'sales'") == []
    assert [folder.stat().st_mode & 0o777 for folder in staged()] == [0o700]
    await site.restart(chat)
    [result] = (await chat.answer(question, True)).results
    assert result["effect"] == ["sales: 2 rows added", "table sales created"]
    assert site.sql("select * from sales") == ROWS
    await eventually(lambda: not staged())
    assert "From sales.csv" in (await site.datasette.client.get("/-/agent/changes", actor=chat.actor)).text

    await chat.send("What is in it?")
    [request] = site.model.requests
    assert "sales(zip" in request["messages"][0]["content"] and '"amount":"real"' in request["messages"][3]["content"]
    assert "import_file" not in str(request["tools"])

    assert (await approve(chat, "/undo"))["effect"] == ["sales: 2 rows removed", "table sales dropped"]
    assert site.sql("select name from sqlite_master where name = 'sales'") == []
    await approve(chat, await undo_of_last(chat))
    assert site.sql("select * from sales") == ROWS


async def test_every_row_is_written_and_an_edit_stops_the_undo(make_site, monkeypatch):
    monkeypatch.setattr(transaction, "UNSPILLED_BYTES", 100_000)  # so that it locks readers out, as a large file does
    small_bodies = {"settings": {"max_post_body_bytes": 1_000_000}}
    site = await make_site(grant=[*IMPORTER, "drop-table"], settings={"undo_rows": 10}, config=small_bodies)
    chat, content = await site.chat(), "n,order\n" + "".join(f"{n},{'x' * 300}\n" for n in range(10_000))
    assert len(content) > site.datasette.setting("max_post_body_bytes")
    await chat.answer(await drop(chat, content.encode(), "big.csv"), True)
    assert site.sql("select count(*), sum(n) from big") == [(10_000, 49_995_000)]
    site.sql("update big set n = -1 where rowid = 9000")
    assert "changed the rows of big" in (await chat.send("/undo")).results[0]["error"]
    site.sql("update big set n = 8999 where rowid = 9000")
    assert (await approve(chat, "/undo"))["effect"] == ["big: 10,000 rows removed", "table big dropped"]


async def test_a_redo_brings_back_every_row_and_can_be_undone_as_an_import(make_site):
    site = await make_site(grant=[*IMPORTER, "drop-table", "alter-table"])
    chat, every = await site.chat(), "select _rowid_, * from big"
    content = "n,rowid\n" + "".join(f"{n},x{n}\n" for n in range(5_000))
    await chat.answer(await drop(chat, content.encode(), "big.csv"), True)
    site.sql("create unique index by_n on big (n)")
    imported, undone = site.sql(every), await approve(chat, "/undo")
    for _ in range(2):
        redone = await approve(chat, f"/undo {undone['change_id']}")
        assert redone["effect"] == ["big: 5,000 rows added", "table big created", "index by_n created"]
        assert site.sql(every) == imported
        site.sql("update big set n = -1 where n = 4000")
        assert "changed the rows of big" in (await chat.send(f"/undo {redone['change_id']}")).results[0]["error"]
        site.sql("update big set n = 4000 where n = -1")
        undone = await approve(chat, f"/undo {redone['change_id']}")
        assert site.sql("select name from sqlite_master where tbl_name = 'big'") == []


async def test_an_ambiguity_is_asked_about_and_the_answer_outlasts_a_change_of_name(site):
    chat = await site.chat()
    file = await upload(chat, b"day,n\n03/04/2026,1\n05/06/2026,2\n")
    question = (await chat.stream("/import", file)).first("question")
    assert '"03/04/2026" in the column day' in question["prompt"]
    assert question["options"] == ["Day first: 2026-04-03", "Month first: 2026-03-04", "Keep as text"]
    card = (await chat.answer(question, question["options"][1])).first("question")
    assert """data-readings='{"date": "mdy"}'""" in card["html"]
    await chat.answer(card, True)
    assert site.sql("select day from sales") == [("2026-03-04",), ("2026-05-06",)]

    file = await upload(chat, b"day,n\n03/04/2026,1\n")
    await chat.stream("/import", file)
    renamed = file | {"database": "spare", "tables": ['my "days"'], "readings": {"date": "dmy"}}
    await chat.answer((await chat.stream("/import", renamed)).first("question"), True)
    assert (
        await site.datasette.databases["spare"].execute('select day from `my "days"`')
    ).single_value() == "2026-04-03"


async def test_a_table_is_never_overwritten(site):
    chat = await site.chat()
    file = await upload(chat, SALES, "Vendors.csv")
    for tables, status in ((["VENDORS"], 409), (["sqlite_x"], 400), ([""], 400), (["a", "b"], 400), ("a", 400)):
        assert (await chat.post("/import", file | {"tables": tables})).status_code == status
    question = (await chat.stream("/import", file)).first("question")
    assert question["prompt"].endswith("Vendors_2?")
    site.sql("create table vendors_2 as select 1 as mine")
    assert "Vendors_2 is in use" in (await chat.answer(question, True)).results[0]["error"]
    assert site.sql("select * from vendors_2") == [(1,)]


async def test_a_workbook_is_one_change_and_its_text_stays_text(site):
    book, chat = openpyxl.Workbook(), await site.chat()
    for sheet in (book.active, book.create_sheet("Two")):
        sheet.append(["<script>", 'a"b'])
        sheet.append(["<img src=x>", 1])
    book.save(file := io.BytesIO())
    question = await drop(chat, file.getvalue(), "../<b>\nbook.xlsx")
    assert question["prompt"] == "Import <b>\nbook.xlsx into data, as 2 tables?"
    assert "<script" not in question["html"] and "<img" not in question["html"]
    await chat.answer(question, True)
    assert site.sql("select * from b_book_Sheet union all select * from b_book_Two") == [("<img src=x>", 1)] * 2
    await approve(chat, "/undo")
    assert site.sql("select name from sqlite_master where name like 'b_book%'") == []


@pytest.mark.parametrize("grant", [[], ["create-table"], ["insert-row", "execute-write-sql"]])
async def test_no_byte_is_taken_without_both_permissions(make_site, grant):
    async def body():
        pytest.fail("The body was read")
        yield b""

    chat = await (await make_site(grant=grant)).chat()
    response = await post_file(chat, body())
    assert response.status_code == 403 and "create-table and insert-row" in response.json()["error"]


async def test_permissions_count_again_at_the_approval(make_site):
    site = await make_site(grant=IMPORTER)
    chat = await site.chat()
    question = await drop(chat)
    assert "Undoing this needs the drop-table permission" in question["html"]
    del site.config["permissions"]["insert-row"]
    await site.restart(chat)
    assert "need insert-row" in (await chat.answer(question, True)).results[0]["error"]


async def test_limits_and_bad_files_leave_nothing_behind(make_site):
    async def unannounced():
        for _ in range(50):
            yield b"1,2\n" * 100
        pytest.fail("The body was read to its end")

    site = await make_site(grant=IMPORTER, settings={"max_upload_bytes": 1_000, "max_change_rows": 1})
    chat = await site.chat()
    checked = await site.datasette.client.get("/-/agent/api/uploads/check?name=a.csv&size=1001", actor=chat.actor)
    for response in (checked, await post_file(chat, b"x" * 1_001), await post_file(chat, unannounced())):
        assert response.status_code == 413 and "limit of 1,000 bytes" in response.json()["error"]
    assert [(await post_file(chat, SALES, name)).status_code for name in ("a.exe", "")] == [400, 400]
    assert "not valid JSON" in Turn.parse((await post_file(chat, b"[1,", "a.json")).text).first("error")["message"]
    assert staged() == []
    assert "max_change_rows" in (await chat.stream("/import", await upload(chat))).results[0]["error"]


async def test_an_upload_is_for_its_own_conversation_and_not_for_the_model(site):
    ana, bo = await site.chat(), await site.chat("bo")
    file = await upload(ana)
    for name in (file["upload"], f"../{ana.id}-{file['upload']}", "*"):
        assert (await bo.post("/import", {"upload": name})).status_code == 404
    bo.id = ana.id
    assert [(await bo.post("/import", file)).status_code, (await post_file(bo, SALES)).status_code] == [403, 403]
    assert "Only the user" in (await site.use("import_file", **file, database="data", tables=["x"]))["error"]
    assert len(staged()) == 1


async def test_declined_and_stale_uploads_are_removed(site, eventually):
    chat = await site.chat()
    assert (await chat.answer(await drop(chat), False)).results[0]["cancelled"]
    await eventually(lambda: not staged())
    question = await drop(chat)
    os.utime(staged()[0], (0, 0))
    await upload(await site.chat())
    assert "no longer here" in (await chat.answer(question, True)).results[0]["error"]


LEDGER = """create table Ledger (id integer primary key, ZIP text, Amount real, Day date, Price_Code text, n integer);
            insert into Ledger (Amount) values (1)"""


async def test_rows_are_added_to_a_table_as_its_columns_need_and_taken_back(make_site):
    site = await make_site(LEDGER, grant=[*IMPORTER, "delete-row"])
    chat, content = await site.chat(), b"zip;amount;day;price code;n\n01234;1.234,5;25.03.2026;1,50;n/a\n"
    turn = await chat.stream("/import", await upload(chat, content) | {"tables": ["ledger"], "append": True})
    assert "Ledger: 1 row added" in turn.first("question")["text"] and len(site.sql("select * from ledger")) == 1
    await chat.answer(turn.first("question"), True)
    assert site.sql("select * from ledger where id = 2") == [(2, "01234", 1234.5, "2026-03-25", "1,50", None)]
    assert (await approve(chat, "/undo"))["effect"] == ["Ledger: 1 row removed"]


@pytest.mark.parametrize(
    ("content", "table", "problem"),
    [
        (b"zip,colour\n1,red\n", "Ledger", "column colour matches no one column of Ledger, which has id, ZIP"),
        (b"amount,zip\n1.5,1\n2,2\nlots,3\n", "Ledger", "Ledger.Amount holds numbers, but the file has text"),
        (b"pay,zip\n1,2\n", "salaries", "no such table: salaries"),
    ],
)
async def test_a_file_that_does_not_fit_its_table_is_refused_and_kept(make_site, content, table, problem):
    site = await make_site(f"{LEDGER}; create table salaries (pay, zip)", grant=IMPORTER, hide=["salaries"])
    sent = await upload(chat := await site.chat(), content)
    path, body = f"/-/agent/{chat.id}/import", sent | {"tables": [table], "append": True}
    response = await site.datasette.client.post(path, json=body, actor=chat.actor)
    assert response.status_code in (400, 403) and problem in response.json()["error"]
    assert (await chat.stream("/import", sent)).first("question")


async def test_a_sheet_with_no_name_is_left_out(site):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for sheet in (book.active, book.create_sheet("Second")):
        sheet.append(["name", "n"])
        sheet.append([sheet.title, 1])
    book.save(file)
    sent = await upload(chat := await site.chat(), file.getvalue(), "two.xlsx")
    question = (await chat.stream("/import", sent | {"tables": ["", "kept"]})).first("question")
    assert question["html"].count('name="table"') == 2
    assert (await chat.answer(question, True)).results[0]["effect"] == ["kept: 1 row added", "table kept created"]
    assert site.sql("select * from kept") == [("Second", 1)]
