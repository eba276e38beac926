"""Whose documents are whose. Their texts and versions are in the edit library's store, inside our state."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, field, replace
from typing import Any, Literal

from ...common import Json, encodable, new_id, now, per_instance
from ...edit import Editable, EditError, EditToolset, NotFound, SqliteVersionedStore, Transform, merge
from ...storage import Storage, storage_of

Kind = Literal["markdown", "sql", "svg"]
LONGEST_TEXT = 1_000_000
LONGEST_TITLE = 200
LISTED = 200
BY_AGENT, BY_USER = {"by": "agent"}, {"by": "user"}


@dataclass(frozen=True)
class Document:
    owner: str
    kind: Kind
    title: str
    conversation: str | None
    database: str | None  # where a SQL document runs
    query: str | None = None  # the stored query that it is saved back to
    id: str = field(default_factory=new_id)
    created_at: str = field(default_factory=now)


class _InOurState:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    async def execute_fn[T](self, fn: Callable[[Any], T], /) -> T:
        return await self._storage.read(fn)

    async def execute_write_fn[T](self, fn: Callable[[Any], T], /) -> T:
        return await self._storage.write(fn, about="texts")


def _limited(text: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise EditError(f"The document would have {len(text):,} characters; the limit is {LONGEST_TEXT:,}.")
    return text


def _tidied(title: str) -> str:
    return " ".join(encodable(title).replace("\0", "").split())[:LONGEST_TITLE]


def _by_agent(actor: Json | None) -> Json:
    """The toolset's "actor" is a conversation. Sharing asks what each one drew on."""
    return BY_AGENT | {"conversation": actor and actor["id"]}


class _Texts(SqliteVersionedStore):
    async def edit(self, ref: str, transform: Transform, **options: Any) -> Editable:
        return await super().edit(ref, lambda text: _limited(transform(text)), **options)


class Library:
    def __init__(self, datasette: Any) -> None:
        self._storage = storage_of(datasette)
        self.texts = _Texts(
            _InOurState(self._storage), table="datasette_agent_texts", versions_table="datasette_agent_text_versions"
        )
        self.toolset = EditToolset(self.texts, extra_tools=["undo_edit"], version_details=_by_agent)

    async def create(self, document: Document, text: str, by: Json) -> Document:
        document = replace(document, title=_tidied(document.title) or "Untitled")
        await self.texts.create(_limited(text), ref=document.id, details=by)
        await self.update(document)
        return document

    async def update(self, document: Document) -> None:
        sql = """insert into datasette_agent_documents values (?, ?, ?, ?, ?, ?, ?, ?) on conflict (id) do update
                 set title = excluded.title, conversation = excluded.conversation, query = excluded.query"""
        await self._storage.write(lambda connection: connection.execute(sql, astuple(document)), about=document.id)

    async def rename(self, document: Document, title: str) -> Document:
        if not (title := _tidied(title)):
            raise EditError("Give the new title.")
        await self.update(document := replace(document, title=title))
        return document

    async def find(self, owner: str | None, identifier: str) -> Document:
        """Someone else's document is not found."""
        if not (found := await self._select("owner = ? and id = ?", owner, encodable(identifier).strip().upper())):
            raise NotFound(identifier)
        return found[0]

    async def owned_by(self, owner: str | None, before: str = "~") -> list[Document]:
        return await self._select(f"owner = ? and id < ? order by id desc limit {LISTED}", owner, before)

    async def save(self, document: Document, base: str, text: str) -> Editable:
        """What the user typed, merged with whatever has been saved since `base`. Raises `MergeConflict`."""
        current = await self.texts.read(document.id)
        if text == current.content:
            return current
        return await self.texts.edit(document.id, lambda theirs: merge(base, text, theirs), details=BY_USER)

    async def restore(self, document: Document, version: int) -> Editable:
        earlier = await self.texts.read_version(document.id, version)
        return await self.texts.edit(document.id, lambda _: earlier.content, details=BY_USER | {"restored": version})

    async def _select(self, condition: str, *values: object) -> list[Document]:
        sql = f"select * from datasette_agent_documents where {condition}"
        return await self._storage.read(lambda connection: [Document(*row) for row in connection.execute(sql, values)])


library_of = per_instance(Library)
