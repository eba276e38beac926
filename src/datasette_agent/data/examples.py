"""Stored queries that resemble a question, as examples of SQL that a team trusts."""

import functools
import sqlite3
from dataclasses import dataclass
from typing import Any

from ..common import Actor
from ..internals.datasette import in_internal
from .access import Visible, may_with_query
from .ranking import question_words
from .sqltext import tokens, unquote

MOST_EXAMPLES = 3
LONGEST_SQL = 1_500
_SQL = f"""select database_name, name, coalesce(title, ''), coalesce(description, ''), sql from queries
           where not is_write and length(sql) <= {LONGEST_SQL} order by updated_at desc limit 5000"""


@dataclass(frozen=True)
class Example:
    database: str
    name: str
    title: str
    description: str
    sql: str


@functools.lru_cache(maxsize=5000)
def _words(example: Example) -> frozenset[str]:
    return frozenset(question_words(f"{example.name} {example.title} {example.description}"))


async def similar_queries(datasette: Any, actor: Actor, question: str, databases: dict[str, Visible]) -> list[Example]:
    def closest(internal: sqlite3.Connection) -> list[Example]:
        stored = [Example(*row) for row in internal.execute(_SQL) if row[0] in databases]
        words = set(question_words(question)) if stored else set()
        scores = {e: len(words & _words(e)) / (len(words) * len(_words(e)) or 1) ** 0.5 for e in stored}
        return sorted((example for example in stored if scores[example] >= 0.25), key=lambda e: -scores[e])[:20]

    found = []
    for example in await in_internal(datasette, closest):
        # A trusted query may read tables that its user may not, and its SQL would name them.
        names = {unquote(token[0]).casefold() for token in tokens(example.sql)}
        is_open = names.isdisjoint(name.casefold() for name in databases[example.database].hidden)
        if is_open and await may_with_query(datasette, actor, "view-query", example.database, example.name):
            found.append(example)
        if len(found) == MOST_EXAMPLES:
            break
    return found
