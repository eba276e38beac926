import asyncio
import os
import sys

import pytest

from datasette_agent.edit import DiskStore, EditError, NotFound, StoreError, str_replace

APPEND = """
import asyncio, sys
from datasette_agent.edit import DiskStore
store = DiskStore(sys.argv[1])
print(flush=True), input()
for _ in range(40):
    asyncio.run(store.edit(sys.argv[2], lambda text: text + "x"))
"""


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root/sub").mkdir(parents=True)
    (tmp_path / "outside.txt").write_text('{"outside": true}')
    return tmp_path / "root"


async def test_an_edit_keeps_mode_line_ends_and_links(root):
    script = root / "sub/run.sh"
    script.write_bytes(b"one\r\ntwo\r\n")
    script.chmod(0o750)
    (root / "link").symlink_to(script)
    with script.open("rb") as reader:
        await DiskStore(root).edit("link", lambda text: str_replace(text, "two", "2\n3"))
        assert reader.read() == b"one\r\ntwo\r\n"
    assert (script.read_bytes(), script.stat().st_mode & 0o777) == (b"one\r\n2\r\n3\r\n", 0o750)
    assert (root / "link").is_symlink()
    assert set(os.listdir(script.parent)) <= {"run.sh", ".datasette-agent-edit.lock"}  # noqa: PTH208


@pytest.mark.parametrize(
    "ref", ["../outside.txt", "{outside}", "up/outside.txt", "out", "dangling", "sub/../a", "", "a\0", "a.meta.json"]
)
async def test_no_ref_leaves_the_root_or_has_two_spellings(root, ref):
    outside = root.parent / "outside.txt"
    (root / "up").symlink_to(root.parent)
    (root / "out").symlink_to(outside)
    (root / "dangling").symlink_to(root.parent / "new.txt")
    store, ref = DiskStore(root), ref.format(outside=outside)
    for call in (store.read(ref), store.edit(ref, str.upper), store.create("x", ref=ref), store.delete(ref)):
        with pytest.raises(ValueError, match="root"):
            await call
    assert await store.refs() == []
    assert sorted(path.name for path in root.parent.iterdir()) == ["outside.txt", "root"]
    assert outside.read_text() == '{"outside": true}'


async def test_metadata_is_not_read_from_outside(root):
    (root / "a").write_text("a")
    (root / "a.meta.json").symlink_to(root.parent / "outside.txt")
    with pytest.raises(ValueError, match="outside the root"):
        await DiskStore(root).read("a")


async def test_files_that_are_not_texts(root):
    store = DiskStore(root)
    (root / "latin").write_bytes(b"caf\xe9")
    with pytest.raises(EditError, match="not UTF-8 text: see byte 4"):
        await store.edit("latin", str.upper)
    assert (root / "latin").read_bytes() == b"caf\xe9"
    (root / "huge").touch()
    os.truncate(root / "huge", 10**9)
    with pytest.raises(EditError, match="limit"):
        await store.read("huge")
    os.mkfifo(root / "pipe")
    for ref in ("pipe", "sub"):
        with pytest.raises(NotFound):
            await store.read(ref)
    with pytest.raises(StoreError) as failure:
        await store.create("x", ref="latin/below")
    assert str(root) not in str(failure.value)


async def test_versions_rise_even_if_the_clock_does_not(root):
    store = DiskStore(root)
    await store.create("a", ref="a")
    os.utime(root / "a", (2**32, 2**32))
    assert (await store.edit("a", str.upper)).version > 2**32 * 10**9


async def test_processes_with_different_roots_lose_no_edit(root):
    (root / "sub/shared").touch()
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    writers = [
        await asyncio.create_subprocess_exec(sys.executable, "-c", APPEND, folder, ref, **pipes)
        for folder, ref in ((root, "sub/shared"), (root / "sub", "shared"))
    ]
    for writer in writers:
        await writer.stdout.readline()
    await asyncio.gather(*(writer.communicate(b"go\n") for writer in writers))
    assert (root / "sub/shared").read_text() == "x" * 80
