import json
import subprocess
import sys

import httpx2
import pytest


def agent(*arguments):
    return subprocess.run([sys.executable, "-m", "datasette", "agent", *arguments], capture_output=True, text=True)


def query(sql, *arguments):
    result = agent("chat", *arguments, "--json", "-p", f"/sql @files {sql}")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["tool_calls"][0]["result"].get("rows"), result.stderr


@pytest.fixture
def sales(tmp_path):
    (tmp_path / "mine").mkdir()
    (path := tmp_path / "mine" / "sales 2026.csv").write_text("Sales\n\nzip;amount\n01234;1,5\n")
    return path


def test_files_become_tables_once_and_edits_outlast_a_changed_file(sales, shop_file):
    (cities := sales.with_name("cities.jsonl")).write_text('{"zip": "01234", "city": "Agawam"}\n')
    files, before = (sales, shop_file, cities), {path: path.read_bytes() for path in sales.parent.iterdir()}
    rows, notes = query("select city, amount from sales_2026 join cities using (zip)", *files)
    assert rows == [["Agawam", 1.5]] and 'sales_2026: Left out, above the table: "Sales"' in notes
    assert query("update sales_2026 set amount = 9", *files, "--unsafe")[1] == ""  # not read again
    assert {path: path.read_bytes() for path in sales.parent.iterdir()} == before

    sales.write_text("zip,amount\n01234,2\n")
    cities.write_text('{"zip": "01234", "city": "Boston"}\n')
    rows, notes = query("select city, s.amount, e.amount from cities, sales_2026 s, sales_2026_edited e", *files)
    assert rows == [["Boston", 2, 9]] and notes.count("is kept as") == 1


def test_an_ambiguity_stops_with_the_option_that_settles_it(sales):
    sales.write_text("day,n\n03/04/2026,1\n")
    stopped = agent("chat", sales, "-p", "/sql select 1")
    [line] = stopped.stderr.splitlines()
    assert stopped.returncode == 1 and '"03/04/2026" in the column day' in line and "--dates mdy for 2026-03-04" in line
    shown = agent("serve", sales, "--dates", "dmy", "--get", "/files/sales_2026.json?_shape=array")
    assert json.loads(shown.stdout)[0]["day"] == "2026-04-03"


@pytest.mark.parametrize("state_url", [None])
def test_serve_and_chat_share_their_history(sales, serve):
    query("select 42", sales, "--root")
    with httpx2.Client(follow_redirects=True) as client:
        client.get((server := serve(sales)).link)
        assert client.get(server.url.replace("/-/agent", "/files/sales_2026.json")).json()["rows"][0]["zip"] == "01234"
        assert "select 42" in client.get(f"{server.url}/api/history").text
