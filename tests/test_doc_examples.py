"""The examples in the README and the manual, run from their own text.

Command lines are parsed and not run, since they serve for ever or need a hosted model. Those of other programs, such as
uv and pip, are only checked as shell. tests/crud/test_crud_chats.py runs the chats of crud.md.
"""

import ast
import inspect
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from datasette.cli import cli
from datasette.utils import parse_metadata
from markdown_it import MarkdownIt
from sqlalchemy import create_engine

from datasette_agent.cli.evaluation.questions import read_questions
from datasette_agent.crud import db_tools
from datasette_agent.testing import call
from datasette_agent.tools import AgentTool, execute_agent_tool

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def fences(text):
    for token in MarkdownIt().parse(text):
        if token.type == "fence":
            yield from fences(token.content) if token.info == "markdown" else [(token.info, token.content)]


BLOCKS = [(page, language, code) for page, text in PAGES.items() for language, code in fences(text)]


def blocks(language, keep=lambda page: True):
    found = [pytest.param(code, id=page) for page, kind, code in BLOCKS if kind == language and keep(page)]
    assert found, language
    return found


def block(page, words):
    [code] = [code for name, _, code in BLOCKS if name == page and words in code]
    return code


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_no_block_is_of_a_kind_that_is_not_tested():
    assert {language for _, language, _ in BLOCKS} <= {"python", "yaml", "sh", "json", "chart", "text", ""}


async def run(code, site):
    """Runs a block as the body of a tool, with a user who agrees to everything. Returns the names that it defined."""
    names = {}

    async def body(datasette, actor, context):
        names.update(datasette=datasette, actor=actor, context=context)
        if inspect.iscoroutine(rest := eval(compile(code, "docs", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)):
            await rest

    async def answer(question):
        return {"boolean": True, "choice": "Soup"}.get(question["question_type"], "Hot")

    async def in_browser(task):
        return {"ok": True}

    user = {"ask_user_callback": answer, "browser_task_callback": in_browser}
    await execute_agent_tool(AgentTool("example", "", {}, body), site.datasette, {"id": "ana"}, arguments={}, **user)
    return names


@pytest.mark.parametrize("code", blocks("python", lambda page: page != "crud.md"))
async def test_python_runs(code, site):
    await run(code, site)


async def test_the_example_plugins_give_tools_that_work(site, plugin):
    for page in ("plugins.md", "editing.md"):
        plugin((await run(block(page, "@hookimpl"), site))["register_agent_tools"])
    assert await site.use("shout", text="hi", times=2) == {"text": "HIHI"}
    await site.use("file_create", name="a.md", content="hi")
    assert Path("notes/a.md").read_text() == "hi"  # noqa: ASYNC240


def test_the_approval_of_the_crud_tools(site, capsys):
    answers = ["n", "y"]
    exec(block("crud.md", "def approve"), names := {"input": lambda prompt: answers.pop(0)})
    engine = create_engine(f"sqlite:///{site.files[0]}")
    [delete] = [tool for tool in db_tools(engine, approve=names["approve"]) if tool.__name__ == "db_delete"]
    for left in (1, 0):
        delete("salaries", "pay > 0")
        assert site.sql("select count(*) from salaries") == [(left,)]
    engine.dispose()
    assert "Quill" in capsys.readouterr().out


@pytest.mark.parametrize("code", blocks("yaml"))
async def test_a_site_starts_with_each_configuration(code, make_site, monkeypatch, request):
    if "STATE_URL" in code:
        monkeypatch.setenv("STATE_URL", request.getfixturevalue("postgres_url"))
    monkeypatch.setenv("OPENAI_API_KEY", "unused")  # the models are listed, and never called
    config = parse_metadata(code)
    site = await make_site(config=config, others={"shop": "create table orders (status text)"})
    listed = (await site.datasette.client.get("/-/agent/api/models", actor={"id": "ana"})).json()["models"]
    models = config["plugins"].get("datasette-llm", {"default_model": "scripted"})
    assert listed[0] == models["default_model"]
    assert listed == models.get("purposes", {}).get("agent", {}).get("models", listed)
    if instructions := re.findall(r"instructions: (.*)", code):
        prompt = await site.prompt("What is our revenue?")
        assert [text for text in instructions if text not in prompt] == []


def command_lines():
    """What follows `datasette`, in shell blocks and in prose. A synopsis, with [OPTIONS], is no example."""
    lines = [line for _, language, code in BLOCKS if language == "sh" for line in code.splitlines()]
    lines += [span for text in PAGES.values() for span in re.findall(r"`([^`\n\[…]+)`", text)]
    found = {match[1].strip() for line in lines if (match := re.search(r"(?:^| )datasette ([^#]+)", line))}
    return sorted(found - {"--help"})


@pytest.mark.parametrize("line", command_lines())
def test_each_command_line_is_understood(line):
    words, command, context = shlex.split(line), cli, None
    for word in words:
        if re.fullmatch(r"\w+\.[a-z]+", word):
            Path(word).touch()
    Path("examples").mkdir()
    while isinstance(command, click.Group) and words:
        context = click.Context(command, context)
        _, command, words = command.resolve_command(context, words)
    if not isinstance(command, click.Group):
        command.make_context(command.name, words, context).close()


@pytest.mark.parametrize("code", blocks("sh"))
def test_shell_syntax(code):
    subprocess.run(["bash", "-n", "-c", code], check=True)


@pytest.mark.skipif(not (os.environ.get("CI") or all(map(shutil.which, ["curl", "jq"]))), reason="needs curl and jq")
def test_the_curl_session(serve, shop_file, model):
    server = serve(shop_file, "--model-url", model.url, "--secret", "secret")
    model.will(call("sql_query", database="data", sql="select count(*) as orders from payments"), "There are 120.")
    Path("sales.csv").write_text("month,total\nMay,7\n")
    token = CliRunner().invoke(cli, ["create-token", "root", "--secret", "secret"]).stdout.strip()
    script = "".join(code for page, _, code in BLOCKS if page == "http-api.md")
    variables = os.environ | {"SITE": server.url.removesuffix("/-/agent"), "TOKEN": token}
    printed = subprocess.check_output(["bash", "-euo", "pipefail", "-c", script], env=variables, text=True)
    assert printed.startswith("There are 120.") and "sales: 1 row added" in printed
    assert Path("result.csv").read_text("utf-8-sig").split() == ["one", "1"]


@pytest.mark.parametrize("code", blocks("json"))
def test_questions_for_eval(code):
    (path := Path("questions.jsonl")).write_text(code)
    assert len(read_questions(path)) == len(code.splitlines())


@pytest.mark.parametrize("code", blocks("chart"))
async def test_a_chart_is_drawn(code, make_site):
    site = await make_site(others={"chinook": "chinook"})
    response = await site.datasette.client.post("/-/agent/api/chart", json={"block": code}, actor={"id": "ana"})
    assert json.loads(response.json()["output"])["status"] == "The user sees the chart."
