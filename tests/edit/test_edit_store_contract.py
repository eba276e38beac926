"""What every store promises."""

import asyncio

import pytest

from datasette_agent.edit import AsyncTransformStore, EditError, EditStore, ListableStore, NotFound

AWKWARD = "\ufeffcafé 🍐\r\nnul \0\nlone \r end"


async def test_a_text_is_created_read_edited_listed_and_deleted(open_store):
    store, ref, metadata = open_store(), "notes/ü #1?%20.md", {"title": "Café", "tags": [1]}
    assert all(isinstance(store, protocol) for protocol in (EditStore, AsyncTransformStore, ListableStore))
    created = await store.create(AWKWARD, ref=ref, metadata=metadata)
    assert (created.ref, created.content, created.metadata) == (ref, AWKWARD, metadata)
    assert await open_store().read(ref) == created

    edited = await store.edit(ref, lambda text: text + "!")
    assert (edited.content, edited.metadata) == (AWKWARD + "!", metadata)
    assert edited.version != created.version
    assert await open_store().read(ref) == edited

    unnamed = await store.create("")
    assert len(unnamed.ref) == 26
    assert await store.refs() == [unnamed.ref, ref]
    await store.delete(ref)
    assert await store.refs() == [unnamed.ref]
    await store.create("again", ref=ref)
    assert (await store.read(ref)).metadata == {}


async def test_a_missing_ref_is_not_found(open_store):
    store = open_store()
    for call in (store.read("no/such"), store.edit("no/such", str.upper), store.delete("no/such")):
        with pytest.raises(NotFound):
            await call


async def test_of_two_creates_one_wins(open_store):
    creates = (open_store().create(text, ref="a", metadata={"by": text}) for text in "xy")
    results = await asyncio.gather(*creates, return_exceptions=True)
    assert [result for result in results if not isinstance(result, FileExistsError)] == [await open_store().read("a")]


@pytest.mark.parametrize("error", [KeyError("own"), OSError("own")])
async def test_a_failing_transform_saves_nothing(open_store, error):
    def fail(text):
        raise error

    store = open_store()
    created = await store.create("kept")
    with pytest.raises(type(error), match="own"):
        await store.edit(created.ref, fail)
    assert await store.read(created.ref) == created


async def test_what_cannot_be_stored_is_refused(open_store):
    store = open_store()
    created = await store.create("kept")
    for content, message in ((None, "missing"), ("\ud83c", "surrogate"), ("x" * 20_000_001, "limit is 20,000,000")):
        with pytest.raises(EditError, match=message):
            await store.edit(created.ref, lambda _, content=content: content)
        with pytest.raises(EditError, match=message):
            await store.create(content)
    assert await store.refs() == [created.ref]
    assert await store.read(created.ref) == created


async def test_concurrent_writers_lose_no_edit(open_store):
    stores = [open_store() for _ in range(3)]
    await stores[0].create("", ref="shared")
    await asyncio.gather(*(stores[n % 3].edit("shared", lambda text, n=n: f"{text}{n} ") for n in range(24)))
    assert sorted(map(int, (await stores[0].read("shared")).content.split())) == list(range(24))


async def test_an_async_transform_runs_again_after_another_write(open_store):
    store, seen = open_store(), []
    await store.create("a", ref="shared")

    async def slow(text):
        seen.append(text)
        if len(seen) == 1:
            await store.edit("shared", lambda text: text + "b")
        return text + "c"

    assert (await store.aedit("shared", slow)).content == "abc"
    assert seen == ["a", "ab"]
