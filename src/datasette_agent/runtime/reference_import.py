"""Bring in the conversations of datasette-agent 0.4a0, once each, changing none of its tables."""

import functools
import json
import logging
import re
from collections.abc import Iterator
from typing import Any

from ..common import Json, compact, new_id
from ..storage import Connection, Storage
from .events import (
    Asked,
    Caller,
    CallFinished,
    Entry,
    Event,
    MessageSent,
    Notified,
    Replied,
    Settled,
    TurnEnded,
    TurnStarted,
)
from .log import insert_entries, owner_of

UNFINISHED = "This turn had not finished when it was imported."

logger = logging.getLogger(__name__)


async def import_conversations(storage: Storage) -> None:
    for old in await storage.read(lambda connection: not_yet_imported(connection, "agent_conversations")):
        try:
            await storage.write(functools.partial(_import, old=old))
        except (ValueError, KeyError, TypeError) as error:
            logger.error("The conversation %s is damaged, and was not imported: %r", old["id"], error)


def _rows(connection: Connection, table: str, condition: str, value: str) -> list[Json]:
    """Older releases lack some tables and columns."""
    if not connection.execute("select 1 from sqlite_master where name = ?", [table]).fetchone():
        return []
    cursor: Any = connection.execute(f"select * from {table} where {condition} order by rowid", [value])
    return [dict(zip((column[0] for column in cursor.description), row, strict=True)) for row in cursor]


def not_yet_imported(connection: Connection, table: str) -> list[Json]:
    return _rows(connection, table, "id not in (select id from datasette_agent_imports where source = ?)", table)


def mark_imported(connection: Connection, table: str, identifier: str) -> bool:
    """False if another process got there first."""
    sql = "insert into datasette_agent_imports values (?, ?) on conflict do nothing"
    return connection.execute(sql, [table, identifier]).rowcount > 0


def old_owner(old: Json) -> str:
    """Anonymous visitors shared everything. No one browser can claim it now, so it goes to root."""
    return owner_of("root" if old["actor_id"] is None else old["actor_id"])


def _import(connection: Connection, old: Json) -> None:
    if not mark_imported(connection, "agent_conversations", identifier := old["id"]):
        return
    tables = (
        "agent_messages",
        "agent_responses",
        "agent_questions",
        "agent_browser_tasks",
        "agent_pending_notifications",
    )
    *held, notices = (_rows(connection, table, "conversation_id = ?", identifier) for table in tables)
    translation = _Translation(old, *held)
    for notice in notices:
        translation.notice(notice)
    entries = translation.entries
    connection.execute(
        """insert into datasette_agent_conversations (id, owner, title, created_at, updated_at, head)
           values (?, ?, ?, ?, ?, ?)""",
        [identifier, old_owner(old), old["title"], old["created_at"], old["updated_at"], len(entries)],
    )
    insert_entries(connection, identifier, entries)


def _caller(actor_id: str | None) -> Caller:
    return Caller(None if actor_id is None else {"id": actor_id})


class _Translation:
    def __init__(
        self, old: Json, messages: list[Json], responses: list[Json], questions: list[Json], tasks: list[Json]
    ):
        self.entries: list[Entry] = []
        self._caller, self._at = _caller(old["actor_id"]), old["created_at"]
        self._responses = {response["id"]: response for response in responses}
        self._requests = sorted([*questions, *tasks], key=lambda request: request["created_at"])
        self._used_ids: set[str] = set()
        self._is_open = self._is_answered = self._is_waiting = False
        rows = [row | {"message": json.loads(row["message_json"])} for row in messages]
        self._results = [(row, part) for row in rows if row["role"] == "tool" for part in row["message"]["parts"]]
        spoken = [row for row in rows if row["role"] in ("user", "assistant")]
        for row in spoken:
            self._at = row["created_at"]
            if row["role"] == "user":
                self._begin_turn("".join(part.get("text", "") for part in row["message"]["parts"]))
            else:
                self._reply(row, is_last=row is spoken[-1])
        if not self._is_waiting:
            self._end_turn()

    def notice(self, row: Json) -> None:
        found = re.match(r"\[Background agent (\w+) (\w+)\]\s*", row["content"])
        run, status, text = (
            (found[1], found[2], row["content"][found.end() :]) if found else ("", "completed", row["content"])
        )
        self._add(Notified(run, "", status, "", text), row["created_at"])

    def _add(self, event: Event, at: str | None = None) -> None:
        self.entries.append(Entry(len(self.entries) + 1, at or self._at, event))

    def _begin_turn(self, text: str) -> None:
        self._end_turn()
        self._add(MessageSent(text, self._caller))
        self._add(TurnStarted(len(self.entries)))
        self._is_open, self._is_answered = True, False

    def _end_turn(self) -> None:
        if self._is_open:
            self._add(TurnEnded("answered") if self._is_answered else TurnEnded("failed", UNFINISHED))

    def _reply(self, row: Json, is_last: bool) -> None:
        if not self._is_open:
            self._begin_turn("(no message)")
        response = self._responses.get(row["response_id"], {})
        usage = json.loads(response.pop("usage_json", None) or "{}")  # once, if a response has several messages
        reply = Replied([row["message"]], response.get("model_id") or "unknown", usage)
        self._add(reply)
        self._is_answered = not reply.calls
        for call in reply.calls:
            old_id = call.get("tool_call_id")
            call["tool_call_id"] = old_id if old_id and old_id not in self._used_ids else f"call_{new_id()}"
            self._used_ids.add(call["tool_call_id"])
            self._call(call, old_id, row["id"], is_last)

    def _call(self, call: Json, old_id: str | None, after_row: int, is_last: bool) -> None:
        def is_its_result(row: Json, part: Json) -> bool:
            return row["id"] > after_row and (
                part.get("tool_call_id") == old_id if old_id else part["name"] == call["name"]
            )

        result = next((pair for pair in self._results if is_its_result(*pair)), None)
        key = f"id:{old_id}" if old_id else f"call:{call['name']}:"
        requests = [r for r in self._requests if r["call_key"] == key or (not old_id and r["call_key"].startswith(key))]
        requests = [r for r in requests if not result or r["created_at"] <= result[0]["created_at"]]
        stays_open = is_last and not result and any("prompt" in r and r["status"] == "pending" for r in requests[-1:])
        for request in requests:
            self._requests.remove(request)
            for event, at in _request_events(call["tool_call_id"], request, stays_open):
                self._add(event, at)
        if result:
            self._results.remove(result)
            self._add(CallFinished(call["tool_call_id"], call["name"], result[1]["output"]), result[0]["created_at"])
        elif not stays_open:
            output = compact({"error": "This call never got a result.", "stopped": True})
            self._add(CallFinished(call["tool_call_id"], call["name"], output))
        self._is_waiting |= stays_open


def _request_events(call: str, row: Json, stays_open: bool) -> Iterator[tuple[Event, str | None]]:
    shared = {key: row.get(key) for key in ("id", "conversation_id", "call_key", "tool_name", "html")}
    if "prompt" not in row:
        task = shared | {key: row[key] for key in ("task_index", "label", "timeout_ms", "created_at")}
        yield Asked(call, "task", task, json.loads(row["payload_json"] or "null")), row["created_at"]
        envelope = json.loads(row["result_json"] or '{"ok": false, "outcome": "expired"}')
        ended = envelope.get("outcome", "completed")
        yield Settled(row["id"], ended, envelope, _caller(row["completed_by"])), row["completed_at"]
        return
    question = shared | {key: row[key] for key in ("ask_index", "question_type", "prompt")}
    question |= {"options": json.loads(row["options_json"] or "null"), "text": None}
    yield Asked(call, "question", question), row["created_at"]
    if row["answer_json"] is not None:
        answer = json.loads(row["answer_json"])
        yield Settled(row["id"], "answered", answer, _caller(row["answered_by"])), row["answered_at"]
    elif not stays_open:
        yield Settled(row["id"], "declined"), None
