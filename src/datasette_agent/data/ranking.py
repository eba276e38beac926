"""Which tables a question is about, from its words alone."""

import math
from collections import defaultdict
from collections.abc import Iterable

from ..common import per_instance
from .access import Visible
from .value_index import Match
from .words import FILLER, name_stems, stems

TableKey = tuple[str, str]  # database, table
Texts = tuple[tuple[str, str], ...]  # (table, something written about it)

# How much a word counts, by where it is found.
TABLE_NAME, COLUMN_NAME, DATABASE_NAME, DESCRIPTION, WHOLE_VALUE, PART_OF_VALUE = 2.0, 1.0, 1.0, 0.8, 1.0, 0.4
PART_OF_NAME = 0.5  # "salary" in `empsalary`
DATABASE_SHARE = 1.0  # a question's tables are nearly always in one database
PARTNER_SHARE = 0.3
LONGEST_QUESTION = 2_000


@per_instance
def _postings(seen: Visible, texts: Texts) -> dict[str, dict[str, float]]:
    """For each word, its weight in each table."""
    postings: dict[str, dict[str, float]] = defaultdict(dict)

    def add(table: str, words: Iterable[str], weight: float) -> None:
        for word in words:
            postings[word][table] = max(postings[word].get(table, 0), weight)
            for end in range(4, len(word)):  # names are often cut short or run together
                for part in (word[:end], word[-end:]):
                    postings[part][table] = max(postings[part].get(table, 0), weight * PART_OF_NAME)

    for table in seen.listed:
        words = name_stems(table.name)
        add(table.name, words, COLUMN_NAME + (TABLE_NAME - COLUMN_NAME) / max(len(words), 1) ** 0.5)
        add(table.name, name_stems(seen.name), DATABASE_NAME)
        for column in table.columns:
            add(table.name, name_stems(column.name), COLUMN_NAME)
    for name, text in texts:
        for word in stems(text):
            postings[word].setdefault(name, DESCRIPTION)
    return dict(postings)


@per_instance
def partners(seen: Visible) -> dict[str, set[str]]:
    """The tables that each table joins to, in either direction."""
    found: dict[str, set[str]] = {table.name: set() for table in seen.tables.values()}
    for table in seen.listed:
        for key in table.foreign_keys:
            found[table.name].add(key.table)
            found[key.table].add(table.name)
    return found


def question_words(text: str) -> list[str]:
    words = name_stems(text[:LONGEST_QUESTION])
    return [word for word in dict.fromkeys(words) if word not in FILLER]


def rank(
    weights: dict[str, float], matches: list[Match], databases: dict[str, Visible], texts: dict[str, Texts]
) -> list[TableKey]:
    """Best first. `weights` has the question's words. Only databases that match in some way take part."""
    hits: dict[str, dict[TableKey, float]] = {word: {} for word in weights}
    for name, seen in databases.items():
        postings = _postings(seen, texts.get(name, ()))
        for word in weights.keys() & postings.keys():
            hits[word].update(((name, table), weight) for table, weight in postings[word].items())
    for match in matches:
        for word in weights.keys() & set(match.words):
            weight = WHOLE_VALUE if match.whole and not word.isdigit() else PART_OF_VALUE
            hits[word][match.place[:2]] = max(hits[word].get(match.place[:2], 0), weight)

    count = sum(len(seen.listed) for seen in databases.values())
    own: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    whole: dict[str, float] = defaultdict(float)
    for word, tables in hits.items():
        rarity = weights[word] * math.log(1 + count / (sum(min(weight, 1) for weight in tables.values()) + 1))
        best: dict[str, float] = {}
        for (database, table), weight in tables.items():
            own[database][table] += rarity * weight
            best[database] = max(best.get(database, 0), weight)
        for database, weight in best.items():
            whole[database] += rarity * weight

    scores: dict[TableKey, float] = {}
    for database in sorted(whole, key=lambda name: (-whole[name], name))[:40]:
        found, links = own[database], partners(databases[database])
        for table in (table.name for table in databases[database].listed):
            beside = sorted((found.get(partner, 0) for partner in links[table] if partner != table), reverse=True)
            score = found.get(table, 0) + PARTNER_SHARE * sum(beside[:2])  # two: a table that links two that match
            scores[database, table] = score + DATABASE_SHARE * whole[database] * (1 if score else 0.7)
    return sorted(scores, key=lambda key: -scores[key])
