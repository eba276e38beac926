"""Find conversations by their words: titles, messages, answers and SQL.

Each conversation has one row of word stems, brought up to date when its owner searches, so that a turn pays nothing.
Unlike a full-text index, that row is the same on both databases, and deleting it leaves no word behind.
"""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from ...data.words import folded, stems
from ...runtime.events import Entry, MessageSent, Notified, Replied, TurnStarted
from ...storage import Connection, Storage
from .reading import PAGE, outline, outline_page

FOUND = 30
MOST_TERMS = 12
BATCH = 100
AROUND = 50  # characters of a snippet before its match; twice as many follow
_MARKS = re.compile(r"\*\*|`|^#+ ", re.MULTILINE)
_STALE = """select id, coalesce(title, ''), c.head, coalesce(s.head, 0), coalesce(words, '')
             from datasette_agent_conversations as c left join datasette_agent_search as s on conversation = id
             where owner = ? and c.head > coalesce(s.head, 0) limit ?"""
_STORE = """insert into datasette_agent_search select id, ?, ? from datasette_agent_conversations
            where id = ? and coalesce(title, '') = ?
            on conflict (conversation) do update set head = excluded.head, words = excluded.words"""


@dataclass(frozen=True)
class Hit:
    id: str
    title: str
    updated_at: str
    message: int | None = None  # the seq of the message whose turn has the snippet
    snippet: str = ""


def _texts(entries: list[Entry]) -> Iterator[tuple[int, str]]:
    turn = 0
    for entry in entries:
        match event := entry.event:
            case MessageSent() if event.run:
                yield entry.seq, event.text.partition("\n\n")[0]  # the rest is our briefing
            case MessageSent():
                yield entry.seq, event.text
            case TurnStarted():
                turn = event.message
            case Replied():
                written = (call["arguments"].get(name) for call in event.calls for name in ("sql", "title", "content"))
                yield from ((turn, text) for text in [event.text(), *written] if isinstance(text, str))
            case Notified():
                yield turn, event.text


@dataclass(frozen=True)
class _Unindexed:
    conversation: str
    title: str
    known: str
    entries: list[Entry]
    head: int  # how far these reach

    def row(self) -> tuple[int, str, str, str]:
        text = " ".join([self.title, *(text for _, text in _texts(self.entries))])
        return self.head, f" {' '.join({*self.known.split(), *stems(text)})} ", self.conversation, self.title


def _unindexed(connection: Connection, owner: str) -> list[_Unindexed]:
    found, room = [], 4 * PAGE
    for conversation, title, head, indexed, words in connection.execute(_STALE, [owner, BATCH]).fetchall():
        entries = outline_page(connection, conversation, indexed)
        found.append(_Unindexed(conversation, title, words, entries, entries[-1].seq if len(entries) == PAGE else head))
        if (room := room - len(entries)) < 0:
            break
    return found


async def _catch_up(storage: Storage, owner: str) -> None:
    def store(connection: Connection) -> None:
        connection.executemany(_STORE, rows)

    while found := await storage.read(partial(_unindexed, owner=owner)):
        rows = await asyncio.to_thread(lambda: [each.row() for each in found])
        await storage.write(store)


def _with_snippet(hit: Hit, entries: list[Entry], terms: list[str]) -> Hit:
    # A stem is the start of its words, but for a last letter that stands for another: "compani".
    pattern = re.compile("|".join(rf"(?<![a-z0-9]){re.escape(term.removesuffix('i') or term)}" for term in terms))
    matching = [(len(set(pattern.findall(folded(text)))), turn, text) for turn, text in _texts(entries)]
    count, turn, text = max(matching, key=lambda each: (each[0], each[2] != hit.title), default=(0, 0, ""))
    if not count or not (found := pattern.search(folded(text))):
        return hit
    start, end = max(found.start() - AROUND, 0), found.end() + 2 * AROUND
    snippet = f"{'…' * (start > 0)}{' '.join(_MARKS.sub('', text[start:end]).split())}{'…' * (end < len(text))}"
    return Hit(hit.id, hit.title, hit.updated_at, turn, snippet)


async def search(storage: Storage, owner: str, query: str, limit: int = FOUND) -> list[Hit]:
    """The latest conversations that have every word, the last of which may be unfinished."""
    if not (terms := stems(query[:1000])[:MOST_TERMS]):
        return []
    await _catch_up(storage, owner)
    patterns = [*(f"% {term} %" for term in terms[:-1]), f"% {terms[-1]}%"]
    sql = f"""select id, title, updated_at from datasette_agent_conversations join datasette_agent_search
              on conversation = id where owner = ? {"and words like ? " * len(terms)}
              order by updated_at desc limit ?"""
    rows = await storage.read(lambda connection: connection.execute(sql, [owner, *patterns, limit]).fetchall())
    return [await asyncio.to_thread(_with_snippet, Hit(*row), await outline(storage, row[0]), terms) for row in rows]
