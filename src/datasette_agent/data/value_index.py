"""An index of stored text, to find the values that a question mentions. It lives in a private temporary file."""

import itertools
import json
import re
import sqlite3
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .words import FILLER, stems

MOST_VALUES = 3_000_000
LONGEST_PHRASE = 8
QUESTION_WORDS = 80
FEW = 6  # a word that is part of more values than this points to none of them
BATCH = 500
Place = tuple[str, str, str]  # database, table, column


@dataclass(frozen=True)
class Match:
    place: Place
    value: str
    words: tuple[str, ...]  # those of the question that found it
    whole: bool  # whether they are the whole value


class ValueIndex:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connection = sqlite3.connect("", check_same_thread=False)
        self._connection.execute("pragma cache_size = -16000")
        self._connection.execute(
            """create virtual table stored using fts5(
                   words, value unindexed, tokenize = "ascii tokenchars '=_'", detail = none, columnsize = 0)"""
        )
        self._numbers = itertools.count(1)
        self._places: dict[int, Place] = {}  # a value's rowid is its place's number, shifted left 32 bits, plus a count
        self._held: dict[Place, tuple[int, int, int]] = {}  # number, count and hash of the values

    def replace(self, place: Place, values: list[str], is_stopped: Callable[[], bool] = bool) -> None:
        """Only one thread may call this. Searches go on meanwhile, and see the old values or the new."""
        old, digest = self._held.get(place), hash(tuple(values))
        if old[2] == digest if old else not values:
            return
        room = MOST_VALUES - sum(count for _, count, _ in self._held.values()) + (old[1] if old else 0)
        number, values = next(self._numbers), values[: max(room, 100)]
        rows = (((number << 32) + index, _terms(value), value) for index, value in enumerate(values))
        self._write("insert into stored (rowid, words, value) values (?, ?, ?)", rows, is_stopped)
        self._held[place] = (number, len(values), digest)
        self._places = {n: p for n, p in self._places.items() if p != place} if old else self._places
        self._places[number] = place
        if old:
            rowids = (((old[0] << 32) + index,) for index in range(old[1]))
            self._write("delete from stored where rowid = ?", rowids, is_stopped)

    def places(self, database: str) -> list[Place]:
        return [place for place in self._held if place[0] == database]

    def find(self, text: str, may_see: Callable[[str, str], bool]) -> list[Match]:
        """Values that `text` spells out, and then values that have one of its rarer words or word pairs in them."""
        words = stems(text[: QUESTION_WORDS * 20])[:QUESTION_WORDS]
        spans = (tuple(words[start:end]) for start in range(len(words)) for end in _ends(start, len(words)))
        phrases = {"=" + "_".join(span): span for span in spans}
        if not phrases:
            return []
        allowed = json.dumps([number for number, place in self._places.copy().items() if may_see(*place[:2])])
        select = "select rowid >> 32, words, value from stored where stored match ?"
        select += " and rowid >> 32 in (select value from json_each(?)) limit ?"
        matches, written = [], set(re.findall(r"\w+", text[: QUESTION_WORDS * 20])[1:])
        with self._lock:
            places = self._places

            def search(query: str, limit: int) -> list[tuple[Place, str, str]]:
                rows = self._connection.execute(select, [query, allowed, limit]).fetchall()
                return [(places[number], terms, value) for number, terms, value in rows if number in places]

            for place, terms, value in search(" OR ".join(f'"{phrase}"' for phrase in phrases), 1000):
                span = phrases.get(terms.partition(" ")[0])
                # "in" and "or" are no states, unless the question writes them as they are stored.
                is_code = not value.islower() and value in written
                if span and (is_code or not FILLER.issuperset(span)):
                    matches.append(Match(place, value, span, True))
            explained = {word for match in matches if len(match.words) > 1 for word in match.words}
            rest = [word for word in dict.fromkeys(words) if word not in FILLER and word not in explained][:12]
            for span in [*itertools.pairwise(rest), *((word,) for word in rest if len(word) > 2)]:
                if len(rows := search(" ".join(f'"{word}"' for word in span), FEW + 1)) <= FEW:
                    matches += [Match(place, value, span, False) for place, _, value in rows]
        return list({(match.place, match.value): match for match in reversed(matches)}.values())[::-1]

    def _write(self, sql: str, rows: Iterable[tuple[object, ...]], is_stopped: Callable[[], bool]) -> None:
        batches = itertools.batched(rows, BATCH, strict=False)
        while not is_stopped() and (batch := next(batches, None)):
            with self._lock, self._connection:
                self._connection.executemany(sql, batch)


def _ends(start: int, length: int) -> range:
    return range(start + 1, min(start + LONGEST_PHRASE, length) + 1)


def _terms(value: str) -> str:
    words = stems(value)
    return " ".join(["=" + "_".join(words), *(words if len(words) > 1 else ())])
