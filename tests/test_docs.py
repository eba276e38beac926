import re
from pathlib import Path

import pytest
from datasette.cli import cli

from datasette_agent.builtin import TOOLS
from datasette_agent.settings import CrudSettings, Settings
from datasette_agent.web.routes import ROUTES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def test_every_setting_is_documented_with_its_default():
    rows = dict(re.findall(r"^\| `([\w.]+)` \| (.*?) \|", page("settings.md"), re.M))
    fields = Settings.model_fields | {f"crud.{name}": field for name, field in CrudSettings.model_fields.items()}
    assert rows.keys() == fields.keys()
    for name, field in fields.items():
        if type(field.default) in (int, float):
            assert rows[name] == f"{field.default:,}", name


def test_every_tool_is_documented_with_its_arguments():
    for tool in TOOLS:
        [row] = re.findall(rf"^\| `{tool.name}[(`].*", page("tools.md"), re.M)
        assert [name for name in tool.input_schema["properties"] if name not in row] == [], tool.name


def test_every_route_is_documented():
    documented = re.findall(r"^\| (GET|POST) `([^`?]*)", page("http-api.md"), re.M)
    assert set(documented) == {(method, path or "/") for method, path, _ in ROUTES}


def test_every_option_of_ours_is_documented():
    datasettes = {option.name for option in cli.commands["serve"].params}
    for command in cli.commands["agent"].commands.values():
        documented = page("commands.md") + (page("eval.md") if command.name == "eval" else "")
        for option in (each for each in command.params if each.param_type_name == "option"):
            assert option.name in datasettes or option.opts[-1] in documented, option.name


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere_and_every_page_is_listed(path):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", re.sub(r"`[^`]*`", "", path.read_text("utf-8"))):
        assert (path.parent / target).exists(), target
    assert path.parent == ROOT or f"docs/{path.name}" in (ROOT / "README.md").read_text("utf-8")


async def test_the_example_test_in_the_plugin_guide_passes(examples):
    namespace = {}
    exec(re.findall(r"```python\n(.*?)```", page("plugins.md"), re.S)[-1], namespace)
    await namespace["test_count_words"]()
