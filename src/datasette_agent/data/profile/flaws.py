"""Find what is likely to spoil an analysis. A flaw that a sample suggests is then counted in the whole table."""

import asyncio
import functools
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Set
from dataclasses import dataclass

from ..schema import ForeignKey, Table
from ..sqltext import as_written, literal
from ..words import folded, name_stems
from .facts import ColumnProfile, Flaw, TableProfile
from .probe import Answer, Probe

NEARLY_UNIQUE = 0.9
MOST_SPELLINGS = 200
FEW_VALUES = 1_000  # so few that the whole table can be asked for them
_KEY_WORDS = {"id", "key", "code", "email", "sku", "uuid", "isbn", "number", "no"}
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d])[\s._-]+(?=[^\W\d])|\.$")


def _spelling_groups(values: list[str]) -> list[list[str]]:
    groups: dict[str, list[str]] = defaultdict(list)
    for value in values:
        groups[_BETWEEN_WORDS.sub("", folded(value.strip()))].append(value)
    return [group for key, group in groups.items() if len(group) > 1 and key]


@dataclass
class FlawFinder:
    probe: Probe
    table: Table
    profile: TableProfile
    sample: str

    @property
    def _name(self) -> str:
        return as_written(self.table.name)

    def _note(self, kind: str, column: str | None, count: int, answer: Answer, other: str | None = None) -> None:
        if count:
            self.profile.flaws.append(Flaw(kind, column, count, answer.rows[:3], answer.number, other))

    async def in_column(self, column: ColumnProfile, types: Set[object], evidence: int) -> None:
        name = as_written(column.name)
        if not any(str("" if end is None else end).strip() for end in (column.low, column.high)):
            self.profile.flaws.append(Flaw("empty", column.name, self.profile.measured, [], evidence))
        if len(types) > 1:  # SQLite sorts numbers before text before BLOBs, so the two ends show any mixture
            kinds = await self.probe.ask(
                f"select replace(replace(typeof({name}), 'integer', 'number'), 'real', 'number') as type,\n"
                f"count(*) as rows, min({name}) as example\n"
                f"from {self._name} where {name} is not null group by 1 order by 2 desc"
            )
            self._note("mixed_types", column.name, len(kinds.rows), kinds)
        if "text" in types and not column.is_date:
            await self._spellings(column)
        if self._looks_like_a_key(column):
            repeated = await self.probe.ask(
                f"select {name}, count(*) as rows from {self._name} where {name} is not null\n"
                "group by 1 having count(*) > 1 order by 2 desc, 1"
            )
            self._note("duplicate_key", column.name, repeated.total, repeated)

    def across_columns(self) -> Iterator[tuple[str, Callable[[], Awaitable[None]]]]:
        secret = {column.name for column in self.table.columns if column.is_secret}
        for key in self.table.foreign_keys:
            if len(key.columns) == len(key.to) and secret.isdisjoint(key.columns):
                yield f"the link to {key.table}", functools.partial(self._orphans, key)
        if self.table.kind == "table" and not self.table.primary_key:
            yield "repeated rows", self._repeated_rows

    def _looks_like_a_key(self, column: ColumnProfile) -> bool:
        unique = [self.table.primary_key, *(index.columns for index in self.table.indexes if index.unique)]
        links = {name for key in self.table.foreign_keys for name in key.columns}
        words, filled = (
            name_stems(column.name),
            (self.profile.sampled or self.profile.rows) * (1 - column.nulls / self.profile.measured),
        )
        if (
            (column.name,) in unique
            or column.name in links
            or _KEY_WORDS.isdisjoint(words[-1:])
            or "postal" in words
            or "zip" in words
        ):
            return False
        is_own_id = words[-1] == "id" and words[:-1] in ([], name_stems(self.table.name))
        return is_own_id or (column.distinct or 0) >= NEARLY_UNIQUE * filled > 5

    async def _spellings(self, column: ColumnProfile) -> None:
        name = as_written(column.name)
        source = (
            self._name
            if (column.distinct or 0) <= FEW_VALUES and self.profile.measured == self.profile.rows
            else self.sample
        )
        short = f"typeof({name}) = 'text' and length({name}) <= 100"
        values = await self.probe.look(
            f"select * from (select distinct {name} collate binary as {name} from {source}) where {short} limit 20000"
        )
        groups = await asyncio.to_thread(_spelling_groups, [value for (value,) in values if "\0" not in value])
        if listed := [value for group in groups[:MOST_SPELLINGS] for value in group][: 2 * MOST_SPELLINGS]:
            counted = await self.probe.ask(
                f"select {name} collate binary as spelling, count(*) as rows from {self._name}\n"
                f"where {name} in ({', '.join(map(literal, listed))}) group by 1 order by lower(trim({name})), 2 desc"
            )
            examples = [[*group[:4]] for group in groups[:3]]
            self.profile.flaws.append(Flaw("spellings", column.name, len(groups), examples, counted.number))  # type: ignore[arg-type]

    async def _orphans(self, key: ForeignKey) -> None:
        own, theirs = (
            [f"child.{as_written(name)}" for name in key.columns],
            [f"parent.{as_written(name)}" for name in key.to],
        )
        answer = await self.probe.ask(
            f"select {', '.join(own)}, count(*) as rows, sum(count(*)) over () as all_orphans\n"
            f"from {self._name} as child left join {as_written(key.table)} as parent\n"
            f"on {' and '.join(f'{a} = {b}' for a, b in zip(theirs, own, strict=True))}\n"
            f"where {theirs[0]} is null and {' and '.join(f'{name} is not null' for name in own)}\n"
            f"group by {', '.join(own)} order by count(*) desc limit 100"
        )
        self._note(
            "orphans", ", ".join(key.columns), int(answer.rows[0][-1] or 0) if answer.rows else 0, answer, key.table
        )

    async def _repeated_rows(self) -> None:
        every = ", ".join(as_written(column.name) for column in self.table.columns)
        shown = ", ".join(as_written(column.name) for column in self.table.columns if not column.is_secret)
        answer = await self.probe.ask(
            f"select count(*) as copies, {shown} from {self.sample}\n"
            f"group by {every} having count(*) > 1 order by 1 desc"
        )
        self._note("duplicate_rows", None, answer.total, answer)
