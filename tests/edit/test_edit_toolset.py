import asyncio
import json

import pytest
from jsonschema import validate

from datasette_agent.edit import DiskStore, Editable, EditToolset, PrefixCodec, make_edit_tools
from datasette_agent.tools import execute_agent_tool

EXTRA = ["create", "list", "undo_edit"]
OWNER, OTHER = {"id": "owner"}, {"id": "other"}


def caller(tools):
    async def call(tool_name, actor=None, **arguments):
        (tool,) = (tool for tool in tools if tool.name == tool_name)
        validate(arguments, tool.input_schema)
        return json.loads(await execute_agent_tool(tool, None, actor, arguments=arguments))

    return call


class OneText:
    """A plugin's own store, with no more than the toolset needs."""

    content = "a\n"

    async def read(self, ref):
        return Editable(ref, self.content)

    async def edit(self, ref, transform):
        self.content = transform(self.content)
        return await self.read(ref)


async def test_the_tools_on_each_store(open_store):
    store = open_store()
    await store.create("a\nb\n", ref="n", metadata={"k": 1})
    call = caller(make_edit_tools(storage_backend=store, name_prefix="doc", id_field="key", id_codec=PrefixCodec("d-")))
    viewed = await call("doc_view", key="d-n", view_range=[2, -1])
    assert (viewed["key"], viewed["metadata"], viewed["content"]) == ("d-n", {"k": 1}, "2:\tb")
    await call("doc_insert", key="d-n", insert_line=2, new_str="c", version=viewed["version"])
    replaced = await call("doc_str_replace", key="n", old_str="a", new_str="A")
    stale = await call("doc_insert", key="d-n", insert_line=1, insert_text="x", version=viewed["version"])
    assert "View it again" in stale["error"]
    assert await store.read("n") == Editable("n", "A\nb\nc\n", {"k": 1}, replaced["version"])
    assert await call("doc_view", key="d-none") == {"error": "Content not found: d-none"}


async def test_only_the_tools_that_can_work_are_offered(tmp_path):
    tools = make_edit_tools(OneText(), descriptions={"view": "Look", "unknown": "Ignored"})
    assert [tool.name for tool in tools] == ["file_view", "file_str_replace", "file_insert", "file_edit"]
    assert tools[0].description == "Look"
    assert "render hook" in json.loads(await EditToolset(OneText()).render("n"))["error"]
    with pytest.raises(ValueError, match="undo_edit needs a VersionedStore"):
        EditToolset(DiskStore(tmp_path), extra_tools=EXTRA)


async def test_a_batch_is_one_version_or_none(versioned):
    async def render(editable):
        return {"_html": editable.content}

    await versioned.create("a", ref="n")
    call = caller(make_edit_tools(versioned, render=render))
    edits = [{"operation": "str_replace", "old_str": old, "new_str": new} for old, new in ("ab", "bc", "xy")]
    failed = await call("file_edit", id="n", edits=edits)
    assert failed["error"].startswith("Edit #3 failed: old_str not found")
    assert failed["applied"] == ["str_replace #1: OK", "str_replace #2: OK"]
    result = await call("file_edit", id="n", edits=edits[:2])
    assert (result["version"], result["edits_applied"], result["_html"]) == (2, 2, "c")
    assert "file_render" in (await call("file_str_replace", id="n", old_str="c", new_str="d"))["status"]
    assert (await call("file_render", id="n"))["_html"] == "d"


async def test_a_saved_edit_is_not_reported_as_failed_when_rendering_fails():
    toolset = EditToolset(OneText(), render=lambda editable: 1 / 0)
    result = json.loads(await toolset.edit("n", [{"operation": "insert", "insert_line": 1, "insert_text": "b"}]))
    assert "saved" in result["warning"]
    assert toolset.store.content == "a\nb\n"


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        (0, {}, "id is missing"),
        (0, {"id": 7}, "id must be a string"),
        (0, {"id": "n", "view_range": "one"}, "view_range must be"),
        (1, {"id": "n", "old_str": "a"}, "new_str is missing"),
        (1, {"id": "n", "old": "a"}, "no argument old: use id, old_str, new_str"),
        (2, {"id": "n", "insert_text": "a"}, "from 0 to 1"),
        (3, {"id": "n", "edits": "[]"}, "must be a list"),
        (3, {"id": "n", "edits": [None]}, "Edit #1 failed"),
    ],
)
async def test_bad_arguments_are_explained(tool, arguments, message):
    output = await execute_agent_tool(make_edit_tools(OneText())[tool], None, None, arguments=arguments)
    assert message in json.loads(output)["error"]


async def test_line_numbers_from_before_someone_elses_edit_are_refused():
    store = OneText()
    call = caller(make_edit_tools(store))
    await call("file_view", OWNER, id="n")
    await call("file_insert", OWNER, id="n", insert_line=1, insert_text="b")
    await call("file_insert", OTHER, id="n", insert_line=0, insert_text="top")
    await call("file_str_replace", OWNER, id="n", old_str="b", new_str="B")
    late = {"insert_line": 2, "insert_text": "c"}
    assert "changed" in (await call("file_insert", OWNER, id="n", **late))["error"]
    assert "changed" in (await call("file_edit", OWNER, id="n", edits=[{"operation": "insert", **late}]))["error"]
    await call("file_view", OWNER, id="n")
    await call("file_insert", OWNER, id="n", insert_line=3, insert_text="c", version="")
    assert store.content == "top\na\nB\nc\n"


async def test_an_actors_parallel_calls_do_not_refuse_each_other(versioned):
    toolset = EditToolset(versioned)
    await toolset.create("", "n")
    await asyncio.gather(*(toolset.insert("n", 0, "x") for _ in range(20)))
    assert (await versioned.read("n")).content == "x\n" * 20


async def test_undo_walks_back_and_records_who_did_it(versioned):
    call = caller(make_edit_tools(versioned, extra_tools=EXTRA, version_details=lambda actor: {"by": actor["id"]}))
    await call("file_create", OWNER, name="n", content="a")
    for old, new in ("ab", "bc"):
        await call("file_str_replace", OWNER, id="n", old_str=old, new_str=new)
    await call("file_undo_edit", OWNER, id="n", version=3)
    await call("file_str_replace", OWNER, id="n", old_str="b", new_str="d")
    for _ in range(2):
        await call("file_undo_edit", OWNER, id="n")
    assert "no earlier edit" in (await call("file_undo_edit", OWNER, id="n"))["error"]
    history = await versioned.history("n")
    assert "".join([(await versioned.read_version("n", v.number)).content for v in history]) == "abcbdba"
    assert {version.details["by"] for version in history} == {"owner"}


async def test_undo_never_takes_back_an_edit_that_was_not_seen(versioned):
    await versioned.create("a", ref="n")
    toolset = EditToolset(versioned)
    await toolset.str_replace("n", "a", "b")
    await versioned.edit("n", lambda _: "typed by the user")
    for undo in (toolset.undo_edit("n"), EditToolset(versioned).undo_edit("n", 2)):
        assert "changed" in json.loads(await undo)["error"]
    assert (await versioned.read("n")).version == 3


async def test_each_actor_and_ref_is_authorised(versioned):
    async def authorize(actor, ref, action):
        return actor == OWNER or (ref, action) == ("public", "view")

    call = caller(
        make_edit_tools(
            versioned, extra_tools=EXTRA, authorize=authorize, id_codec=PrefixCodec("d-"), render=lambda _: {}
        )
    )
    for name in ("private", "public"):
        assert (await call("file_create", OWNER, name=name, content="a"))["id"] == f"d-{name}"
    assert "already exists" in (await call("file_create", OWNER, name="public", content="b"))["error"]
    assert await call("file_list", OTHER) == {"ids": ["d-public"]}
    assert (await call("file_view", OTHER, id="d-public"))["content"] == "1:\ta"
    for tool, arguments in [
        ("view", {"id": "d-private"}),
        ("view", {"id": "d-absent"}),
        ("render", {"id": "private"}),
        ("str_replace", {"id": "public", "old_str": "a", "new_str": "b"}),
        ("insert", {"id": "public", "insert_line": 0, "insert_text": "b"}),
        ("edit", {"id": "public", "edits": [{"operation": "insert", "insert_line": 0, "insert_text": "b"}]}),
        ("undo_edit", {"id": "public"}),
        ("create", {"content": "b"}),
    ]:
        assert (await call(f"file_{tool}", OTHER, **arguments))["error"].startswith("Permission denied")
    assert (await versioned.read("public")).version == 1


async def test_a_long_list_comes_in_pages(tmp_path):
    names = [f"{n:03}.md" for n in range(150)]
    for name in names:
        (tmp_path / name).touch()
    call = caller(make_edit_tools(DiskStore(tmp_path), extra_tools=["list"]))
    first = await call("file_list")
    assert "more" in first["note"]
    assert first["ids"] + (await call("file_list", after=first["ids"][-1]))["ids"] == names
