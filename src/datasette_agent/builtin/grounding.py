"""Choose, within a budget, what the model should know about the data before it reads a question."""

import zlib
from dataclasses import dataclass
from typing import Any

from ..common import Actor, per_instance
from ..data.access import Visible
from ..data.catalog import Catalog, catalog_of
from ..data.descriptions import read_descriptions
from ..data.exposure import within_reach
from ..data.ranking import TableKey, question_words, rank
from ..data.schema import Table
from ..data.value_index import Match, Place
from ..data.words import name_stems
from ..runtime.events import Note
from ..settings import instructions_of, settings_of
from .schema_text import NO_REMARKS, WIDEST_TABLE, Remarks, facts_line, match_line, remarks_by_database, table_line

EARLIER_WEIGHT = 0.4  # of the words of earlier messages, which a follow-up leans on
MATCHES_SHARE = 0.12
FACTS_SHARE = 0.25
SPELLINGS = 12
DESCRIBED_TABLES, TERSE_TABLES = 40, 3
TYPED_TABLES = 10  # less likely tables go without their types, so that more of them fit


@per_instance
def _basis(seen: Visible, with_values: bool) -> str:
    return (
        f"{zlib.crc32(repr((seen.version, [(t.name, len(t.columns)) for t in seen.listed], with_values)).encode()):08x}"
    )


@per_instance
def _name_words(table: Table) -> frozenset[str]:
    return frozenset(name_stems(" ".join([table.name, *(column.name for column in table.columns)])))


@dataclass(frozen=True)
class Found:
    tables: list[TableKey]
    matches: list[list[Match]]  # by column, best first
    words: frozenset[str]


@dataclass(frozen=True)
class Grounding:
    """Everything that one actor may be told."""

    databases: dict[str, Visible]
    remarks: dict[str, Remarks]
    catalog: Catalog
    with_values: bool

    def note(self, database: str, text: str) -> Note:
        return Note(database, _basis(self.databases[database], self.with_values), text)

    def may_show(self, note: Note) -> bool:
        return note.database in self.databases and note.basis == self.note(note.database, "").basis

    def line(self, key: TableKey, words: frozenset[str] = frozenset(), with_types: bool = True) -> str:
        return table_line(
            self.databases[key[0]].tables[key[1]], self.remarks.get(key[0], NO_REMARKS), words, with_types
        )

    def about(self, database: str) -> str:
        return self.remarks.get(database, NO_REMARKS).about()

    def whole_schema(self, budget: int) -> str | None:
        lines = []
        for name, seen in self.databases.items():
            if seen.listed or len(self.databases) == 1:
                lines += ["", f"Database {name}", *filter(None, [self.about(name)])]
            for table in seen.listed:
                lines.append(self.line((name, table.name)))
                if (budget := budget - len(lines[-1])) < 0 or len(table.columns) > WIDEST_TABLE:
                    return None
        return "\n".join(lines)

    def search(self, questions: list[str]) -> Found:
        """The last question counts most. It blocks: use it in a thread."""
        weights = {word: EARLIER_WEIGHT for question in questions[:-1] for word in question_words(question)}
        weights |= dict.fromkeys(question_words(questions[-1]), 1.0)
        matches = [
            match
            for match in self.catalog.index.find(questions[-1], self._may_see)
            if any(column.name == match.place[2] for column in self._table(match.place).columns)
        ]
        texts = {
            name: remarks.texts(seen) for name, remarks in self.remarks.items() if (seen := self.databases.get(name))
        }
        tables = rank(weights, matches, self.databases, texts)
        order = {key: position for position, key in enumerate(tables)}
        by_column: dict[Place, list[Match]] = {}
        for match in sorted(matches, key=lambda m: (not m.whole, order.get(m.place[:2], len(order)), -len(m.words))):
            by_column.setdefault(match.place, []).append(match)
        return Found(tables, [found[:SPELLINGS] for found in by_column.values()], frozenset(weights))

    def notes(self, questions: list[str], budget: int, schema_is_known: bool, terse: bool = False) -> list[Note]:
        """It blocks: use it in a thread. `terse` is for a model on a CPU, which is slow to read what no cache has."""
        found = self.search(questions)
        structure: list[tuple[str, str]] = []
        if schema_is_known:
            every = [(name, table.name) for name, seen in self.databases.items() for table in seen.listed]
            shown = list(dict.fromkeys(found.tables + every))
            for_matches, for_facts = budget * MATCHES_SHARE, budget * FACTS_SHARE * 1.5
        else:
            shown, structure = self._structure(found, budget * (1 - MATCHES_SHARE - FACTS_SHARE))
            for_matches, for_facts = budget * MATCHES_SHARE, budget * FACTS_SHARE
        wanted = set(shown)
        names = {(key[0], word) for key in shown for word in _name_words(self._table(key))}
        # In "how many cities", the word means the table, and not 'Kansas City'.
        meant = (
            [m for m in column if m.whole or not names.issuperset((m.place[0], word) for word in m.words)]
            for column in found.matches
        )
        matches = [(m[0].place[0], match_line(m)) for m in meant if m and m[0].place[:2] in wanted]
        facts = [
            (key[0], facts_line(self._table(key), held, found.words if terse else None))
            for key in shown[: TERSE_TABLES if terse else DESCRIBED_TABLES]
            if (held := self.catalog.facts(*key))
        ]
        lines = structure + _within(facts, for_facts) + _within(matches, for_matches)
        return [self.note(database, text) for database, text in lines]

    def _structure(self, found: Found, budget: float) -> tuple[list[TableKey], list[tuple[str, str]]]:
        shown: list[TableKey] = []
        lines: list[tuple[str, str]] = []
        opened: set[str] = set()
        for key in found.tables:
            line = self.line(key, found.words, with_types=len(shown) < TYPED_TABLES)
            cost = len(line) + (0 if key[0] in opened else len(key[0]) + 12)
            if cost > budget and (shown or budget <= 0):
                if budget < 200:
                    break
                continue
            if key[0] not in opened and (about := self.about(key[0])):
                lines.append((key[0], about))
                cost += len(about) * bool(opened)  # the best database's instructions never crowd out its tables
            opened.add(key[0])
            shown.append(key)
            lines.append((key[0], line))
            budget -= cost
        return shown, lines

    def _may_see(self, database: str, table: str) -> bool:
        return database in self.databases and table in self.databases[database].tables

    def _table(self, place: Place | TableKey) -> Table:
        return self.databases[place[0]].tables[place[1]]


def _within(lines: list[tuple[str, str]], budget: float) -> list[tuple[str, str]]:
    kept = []
    for database, text in lines:
        if len(text) <= budget:
            kept.append((database, text))
            budget -= len(text)
    return kept


async def grounding_for(datasette: Any, actor: Actor) -> Grounding:
    catalog, databases = catalog_of(datasette), await within_reach(datasette, actor)
    remarks = remarks_by_database(await read_descriptions(datasette), instructions_of(datasette))
    await catalog.about_to_be_used()
    return Grounding(databases, remarks, catalog, settings_of(datasette).values_in_prompt)
