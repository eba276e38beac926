import json
import os
import pty
import select
import signal
import subprocess
import sys
import threading
from importlib.metadata import version
from pathlib import Path

import httpx2
import pytest

from datasette_agent.testing import Reply, Turn, call

AGENT = [sys.executable, "-m", "datasette", "agent"]
EXAMPLES = str(Path(__file__).parent.parent / "examples")


def agent(*arguments, typed=""):
    return subprocess.run([*AGENT, *arguments], input=typed, capture_output=True, text=True, timeout=60)


@pytest.fixture
def chat(model, shop_file):
    return lambda *arguments, **more: agent("chat", shop_file, "--model-url", model.url, *arguments, **more)


def test_a_prompt_then_continue_as_json(chat, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-this-server")
    sql = "select name, 9223372036854775801, '[red]' || char(27) || '[2J' from vendors"
    model.will(
        call("sql_query", database="data", sql=sql), "Two vendors.", call("sql_query", database="data", sql="select 5")
    )
    shown = chat("-p", "Who is in brazil?")
    assert (shown.returncode, shown.stderr) == (0, "") and "\x1b" not in shown.stdout
    for text in ("Queried vendors: 2 rows", sql, "Acme  │ 9223372036854775801 │ [red]", "Two vendors."):
        assert text in shown.stdout
    assert "vendors.country includes 'Brazil'" in model.requests[0]["messages"][1]["content"]
    assert "not-for-this-server" not in str(model.headers)
    report = json.loads(chat("--continue", "--json", "-p", "And five?", "--model-key", "k1").stdout)
    assert (report["answer"], report["tool_calls"][0]["result"]["rows"]) == ("Done.", [[5]])
    assert report["usage"] == {"model_calls": 2, "input": 200, "output": 20}
    assert "Two vendors." in str(model.requests[-1]) and model.headers["authorization"] == "Bearer k1"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-p", "hi"], "No model is set up"),
        (["-p", "/sql select nope"], "no such column"),
        (["-p", "hi", "-m", "gpt-4oo"], "Did you mean gpt-4o"),
        (["-p", "hi", "--local", "missing.gguf"], "local"),
        (["-p", "hi", "-s", "plugins.datasette-agent.max_step", "1"], "max_steps"),
        ([__file__, "-p", "hi"], "cannot be opened as a SQLite database"),
        (["-p", "/nope"], "can start with /sql"),
        (["--continue"], "no earlier conversation"),
    ],
)
def test_an_error_is_one_line_and_a_status(arguments, words):
    result = agent("chat", *arguments)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and words in line


@pytest.mark.parametrize(
    ("flags", "typed", "told"),
    [
        ([], "9\n2\nhot\nYes\n", {"ok": True, "dish": "Salad", "note": "hot"}),
        ([], "soup\n\n\n", {"ok": False, "cancelled": True}),
        (["--yes"], "Soup\nhot\n", {"ok": True, "dish": "Soup", "note": "hot"}),
        (["--unsafe"], "", "Error: Nobody is here to answer a question. Go on without it, or say what you need."),
    ],
)
def test_questions_are_prompts(chat, model, flags, typed, told):
    model.will(call("order_lunch"), call("pick_colour"))
    result = chat("--plugins-dir", EXAMPLES, "-p", "Lunch", *flags, typed=typed)
    assert result.returncode == 0 and "2. Salad" in result.stdout
    assert model.results[0] == told and "No browser" in model.results[1]


def test_a_chart_block_is_shown_as_its_rows(chat, model):
    chart = {
        "database": "data",
        "sql": "select name, id * 7 n from vendors",
        "chart_type": "barY",
        "x": "name",
        "y": "n",
    }
    blocks = [f"```chart\n{block}\n```" for block in (json.dumps(chart | {"title": "Sevens"}), "{oops")]
    model.will("\n\n".join(["Before.", *blocks, "After."]))
    shown = chat("-p", "Chart it").stdout
    texts = ("Before.", "Chart: Sevens", chart["sql"], "│  7 │", "A chart block must be JSON", "After.")
    assert sorted(texts, key=shown.index) == list(texts) and "chart_type" not in shown


def test_a_command_does_not_wait_for_the_libraries_of_a_model(chat, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    shown = chat("-m", "scripted", "-p", "/sql select 6 * 7")
    assert "42" in shown.stdout and "| datasette_agent.cli.chat" in shown.stderr and "openai" not in shown.stderr


def test_a_compatible_server_needs_no_library_of_openai(chat, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    shown = chat("-p", "Hello")
    assert "Done." in shown.stdout and "| datasette_agent.cli.chat" in shown.stderr
    assert ("openai._client" in shown.stderr) == (version("llm") < "0.38")


def test_sql_that_fails_has_failed_in_json_too(chat):
    result = chat("-p", "/sql select nope", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["outcome"]) == (1, "failed") and "no such column" in report["error"]


ASKING_PLUGIN = """
from datasette import hookimpl
from datasette_agent.tools import AgentTool

async def paint(context):
    "Paint."
    return [
        await context.ask_user("Proceed?", memo="first"),
        await context.ask_user("Colour?", options=["red", "blue"], memo="second"),
        await context.ask_user("Sure?", memo="third"),
        await context.ask_user("Finish?", free_text=True),
        context.memos,
    ]

@hookimpl
def register_agent_tools():
    return [AgentTool.from_function(paint)]
"""


def test_automatic_yeses_keep_their_place_among_the_answers(chat, model, tmp_path):
    (tmp_path / "paint.py").write_text(ASKING_PLUGIN)
    model.will(call("paint"))
    chat("--plugins-dir", str(tmp_path), "-p", "Paint", "--yes", typed="red\nblue\n")
    assert model.results == [[True, "red", True, "blue", ["first", "second", "third", None]]]


def test_the_configuration_applies_to_the_cli_actor_and_root_is_root(chat, tmp_path):
    (tmp_path / "c.yaml").write_text("databases: {data: {tables: {salaries: {allow: {id: root}}}}}")
    arguments = ["--config", str(tmp_path / "c.yaml")]
    assert "no such table" in chat(*arguments, typed="/sql select * from salaries\n\nnever sent\n").stderr
    assert "--root gives" in chat("-p", "/sql delete from vendors").stderr
    assert "--yes answers" in chat("--root", "-p", "/sql update vendors set name = upper(name)").stderr
    assert "987654" in chat(*arguments, "--root", typed="/sql select * from salaries").stdout


def test_a_document_is_shown_whole_and_then_by_its_changes(chat, model):
    def edit(request):
        made = json.loads(next(m["content"] for m in request["messages"] if m["role"] == "tool"))
        return call("document", command="str_replace", id=made["id"], old_str="five", new_str="six")

    model.will(call("document", command="create", title="Plan", content="one\ntwo\nthree\nfour\nfive\n"), "Made.", edit)
    lines = [line.strip() for line in chat(typed="Write\n/help\nEdit\n/exit\nnever sent\n").stdout.splitlines()]
    assert lines[:7] == ["● Created Plan", "one", "two", "three", "four", "five", "Made."] and "/undo" in lines[7]
    assert lines[8:] == ["● Edited Plan", "@@ -4,2 +4,2 @@", "four", "-five", "+six", "Done."]


class Terminal:
    def __init__(self, *arguments):
        self._ours, theirs = pty.openpty()
        environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
        self.process = subprocess.Popen(
            [*AGENT, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
        )

    def type(self, keys):
        os.write(self._ours, keys)

    def expect(self, *texts):
        seen = b""
        for text in texts:
            while text not in seen:
                assert select.select([self._ours], [], [], 30)[0], seen
                seen += os.read(self._ours, 10_000)
            seen = seen.partition(text)[2]


@pytest.fixture
def terminal(model, shop_file):
    opened = Terminal("chat", shop_file, "--model-url", model.url, "--root")
    try:
        opened.expect(b">")
        yield opened
    finally:
        opened.process.kill()


def test_in_a_terminal_ctrl_c_stops_the_turn_and_not_the_chat(model, terminal):
    model.will(Reply("streaming " * 500, pause=0.05), "**Bold** answer")
    terminal.type(b"hellX\x7fo\r")
    terminal.expect(b"streaming streaming")
    terminal.process.send_signal(signal.SIGINT)
    terminal.expect(b"Stopped.", b">")
    terminal.type(b"again\r")
    terminal.expect(b"\x1b[1mBold", b">")
    terminal.type(b"\r")
    assert terminal.process.wait(30) == 0
    assert [m["content"].split()[-1] for m in model.requests[-1]["messages"][1:]] == ["hello", "streaming", "again"]


def test_in_a_terminal_a_run_that_ends_is_shown_above_what_is_being_typed(model, terminal):
    typing = threading.Event()

    def reply(request):
        if "mark_finished" in json.dumps(request["tools"]):
            return call("mark_finished", final_message="Found it.") if typing.is_set() else Reply("Wait.", pause=0.2)
        return call("spawn_background_agent", goal="Dig") if len(request["messages"]) == 2 else "Started."

    model.default = reply
    terminal.type(b"Dig\r")
    terminal.expect(b"Started.", b">")
    terminal.type(b"half")
    typing.set()
    terminal.expect(b"Background agent completed: Dig", b"Found it.", b"half")


def test_in_a_terminal_a_wide_result_stays_short(model, terminal):
    columns = ", ".join(f"id as column_number_{n}" for n in range(20))
    model.will(call("sql_query", database="data", sql=f"select {columns} from payments"))
    terminal.type(b"All\r")
    terminal.expect(b"and 118 more rows")


def test_tools():
    assert agent("tools").stdout.startswith("agent:\n  list_databases_and_tables\n    List")
    listed = json.loads(agent("tools", "--json", "--plugins-dir", EXAMPLES).stdout)
    assert (
        listed[-1].keys() == {"name", "description", "input_schema", "plugin"} and listed[-1]["name"] == "count_words"
    )


def test_serve_signs_in_once_and_keeps_history_and_the_session(serve, model):
    server = serve("--model-url", model.url, "-s", "base_url", "/x/")
    with httpx2.Client(follow_redirects=True) as browser:
        assert browser.get(server.url).status_code == 403
        assert "best-selling artists" in browser.get(server.link).text
        assert httpx2.get(server.link).status_code == 403
        path = f"{server.url}/{browser.post(f'{server.url}/api/conversations').json()['conversation_id']}"
        turn = Turn.parse(browser.post(f"{path}/stream", json={"message": "/sql select count(*) from Track"}).text)
        assert turn.results[0]["rows"] == [[3503]]
        browser.post(f"{path}/save-query", json={"database": "chinook", "name": "one", "sql": "select 1"})
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 0 and "Traceback" not in server.log.read_text()
        server.start()
        assert "3503" in browser.get(f"{path}/markdown").text
        assert browser.get(server.url.replace("-/agent", "chinook/one.json")).json()["rows"] == [{"1": 1}]


def test_serve_finds_a_model_from_the_keys_that_the_user_has(serve, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    with httpx2.Client(follow_redirects=True) as browser:
        assert '"model": {"id": "gpt-' in browser.get(serve().link).text
