"""A profile, as plain values. `evidence` is the number of a query."""

from dataclasses import dataclass, field

from ..cells import Cell


@dataclass
class ColumnProfile:
    name: str
    type: str
    nulls: int
    low: Cell
    high: Cell
    distinct: int | None = None
    top: list[tuple[Cell, int]] = field(default_factory=list)
    mean: float | None = None
    histogram: list[int] = field(default_factory=list)  # equal steps from low to high
    is_key: bool = False
    is_date: bool = False
    evidence: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Flaw:
    kind: str  # duplicate_key, duplicate_rows, orphans, mixed_types, spellings or empty
    column: str | None
    count: int
    examples: list[list[Cell]]
    evidence: int
    other_table: str | None = None


@dataclass
class TableProfile:
    name: str
    rows: int
    evidence: list[int]
    links: list[str]  # the tables that its foreign keys point to
    sampled: int | None = None  # how many rows stood for all in distinct counts, top values and distributions
    measured: int = 0  # how many rows the nulls and ranges come from
    columns: list[ColumnProfile] = field(default_factory=list)
    flaws: list[Flaw] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # what took too long, or could not be read
