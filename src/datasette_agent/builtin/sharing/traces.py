"""The traces that tables have left in a text or a log. Where there is doubt, a table counts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ...common import Json
from ...data.access import Visible
from ...data.ranking import TableKey
from ...data.sqltext import plain_words
from ...data.words import folded
from ...runtime.events import Asked, Briefed, CallFinished, Entry, MessageSent, Note, Notified, Replied, TurnStarted
from ..steps import summarize

# What these tell the model is not shown to a reader, so it counts only where the model has repeated it.
LOOK_UPS = ("list_databases_and_tables", "search")
_UNDERSTOOD = {
    *("sql_query", "render_chart", "describe_table", "save_query", "execute_write_sql", "undo_change", "import_file"),
    *("db_read", "db_create", "db_update", "db_delete", "document", "append_to_report"),
    *("spawn_background_agent", "check_background_agent", "mark_finished"),
}
_INTROSPECTION = ("sqlite_", "pragma_", "dbstat")
_WORD = re.compile("[A-Z]?[a-z]+")
_ABOUT_TABLES = re.compile(r"`|\b(?:tables?|views?|columns?|schema)\b", re.IGNORECASE)
_VALUE = re.compile(r"'((?:[^']|''){3,})'|(\d{4,})")


def _phrase(text: str) -> str:
    return " ".join(["", *re.findall(r"\w+", folded(text)), ""])


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None:
        yield str(value)


@dataclass
class Traces:
    databases: dict[str, Visible]  # as the owner sees them: the model knew of no other table
    tables: set[TableKey] = field(default_factory=set)
    conversations: set[str] = field(default_factory=set)  # others, whose findings were passed on
    documents: set[str] = field(default_factory=set)
    prose: list[str] = field(default_factory=list)  # in which a table's name may be just a word: "payment trends"
    _exact: list[str] = field(default_factory=list)  # in which it always counts
    _accounted: list[str] = field(default_factory=list)  # what the user typed, and the rows of queries
    _told: set[tuple[TableKey, str]] = field(default_factory=set)  # stored values that the model got without a query

    def add_everything(self) -> None:
        self.tables.update(self._known())

    def add_sql(self, database: str, sql: str) -> None:
        words = set(plain_words(sql))
        is_about_all = any(word.startswith(_INTROSPECTION) for word in words)
        for key in self._known():
            if database.casefold() in (key[0].casefold(), "_memory") and (is_about_all or key[1].lower() in words):
                self.tables.add(key)

    def add_query(self, query: Json) -> None:
        """A chart's, a citation's or a document's, with its rows if they were kept."""
        self.add_sql(str(query.get("database") or "_memory"), str(query.get("sql")))
        self._accounted += _leaves(query.get("rows"))

    def add_log(self, entries: list[Entry]) -> None:
        calls: dict[str, Json] = {}
        has_queried = False  # if not, the turn's answer comes from the schema in the prompt
        for event in (entry.event for entry in entries):
            match event:
                case MessageSent():
                    (self.prose if event.run else self._accounted).append(event.text)
                    if page := event.page:
                        self.tables.update((page.database, table) for table in page.tables)
                case TurnStarted():
                    has_queried = False
                case Briefed():
                    for note in event.notes:
                        self._add_note(note)
                case Replied():
                    (self.prose if has_queried or event.calls else self._exact).append(event.text())
                    calls = {call["tool_call_id"]: call["arguments"] for call in event.calls}
                case Asked():
                    self._exact += _leaves([event.request.get("prompt"), event.request.get("text")])
                case CallFinished():
                    has_queried |= event.name not in LOOK_UPS
                    self._add_call(event, calls.get(event.call, {}))
                case Notified():
                    self.conversations.add(event.conversation)

    def conclude(self) -> set[TableKey]:
        """With the tables whose name, or one of whose values, the model has repeated from its prompt."""
        prose, exact = "\n".join(self.prose), " ".join(self._exact)
        said, accounted = _phrase(f"{prose} {exact}"), _phrase(" ".join(self._accounted))
        as_names = _phrase(" ".join([exact, *filter(_ABOUT_TABLES.search, re.split(r"(?<=[.!?])\s", prose))]))
        named = {key for key in self._known() if _phrase(key[1]) in (as_names if _WORD.fullmatch(key[1]) else said)}
        # A value that a counted table holds too is no trace of another.
        counted = {value for key, value in self._told if key in self.tables or key in named}
        quoted = {key for key, value in self._told if value in said and value not in accounted and value not in counted}
        return self.tables | named | quoted

    def _known(self) -> Iterator[TableKey]:
        return ((name, table) for name, seen in self.databases.items() for table in seen.tables)

    def _add_note(self, note: Note) -> None:
        if subject := re.match(r'"((?:[^"]|"")+)"[:.]|(\w+)[:.]', note.text):
            key = (note.database, subject[2] or subject[1].replace('""', '"'))
            self._told.update((key, _phrase(text or number)) for text, number in _VALUE.findall(note.text))

    def _add_call(self, finished: CallFinished, arguments: Json) -> None:
        summary = summarize(finished.name, finished.output)
        result = summary.result
        if finished.name in LOOK_UPS:
            for found in result.get("values", ()):
                self._told.update(((found["database"], found["table"]), _phrase(value)) for value in found["values"])
            return
        if finished.name not in _UNDERSTOOD:  # a plugin's tool may have read anything
            self.add_everything()
            return
        about = result.get("_query") or {}
        database = str(about.get("database") or arguments.get("database") or "_memory")
        for sql in _leaves([arguments.get("sql"), arguments.get("statements")]):
            self.add_sql(database, sql)
        self.tables.update((database, table) for table in about.get("tables", ()))
        if finished.name == "describe_table" and not summary.error:
            self.tables.add((result["database"], result["table"]))
        self.documents.update(_leaves((result.get("_document") or {}).get("id")))
        self.conversations.update(_leaves(result.get("conversation_id")))
        self._accounted += _leaves(summary.rows)
        self._exact += _leaves([summary.error, result.get("effect"), result.get("hint"), arguments.get("table")])
        self.prose += _leaves(None if about else arguments)
