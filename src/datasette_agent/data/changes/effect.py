"""What a change does, as plain values."""

from dataclasses import dataclass, field
from typing import Literal

from ...common import Json
from ..cells import Cell

Kind = Literal["added", "changed", "removed"]


@dataclass(frozen=True)
class Sample:
    before: list[Cell] | None
    after: list[Cell] | None


@dataclass
class RowEffect:
    """The net effect on one table's rows, from one schema change to the next."""

    table: str
    columns: list[str]
    key: list[str]
    added: int = 0
    changed: int = 0
    removed: int = 0
    samples: dict[Kind, list[Sample]] = field(default_factory=dict)
    changed_columns: list[str] = field(default_factory=list)
    volatile: list[str] = field(default_factory=list)  # columns that the clock or chance will set anew
    causes: list[str] = field(default_factory=list)  # whatever wrote to it besides the statements themselves
    rows_before: int | None = None  # known when the change reaches at least half of them
    is_dropped: bool = False

    @property
    def total(self) -> int:
        return self.added + self.changed + self.removed


@dataclass(frozen=True)
class SchemaEffect:
    type: str  # table, view, index or trigger
    name: str
    table: str
    before: str | None  # its SQL
    after: str | None
    dropped_column: str | None = None
    lost_values: int = 0  # those in the dropped column that are not NULL
    samples: list[Cell] = field(default_factory=list)


@dataclass
class Effect:
    """It tells of every table: whoever shows it leaves out those in `hidden`."""

    database: str
    rows: list[RowEffect] = field(default_factory=list)
    schema: list[SchemaEffect] = field(default_factory=list)
    results: list[Json] = field(default_factory=list)  # one for each statement
    permissions: list[tuple[str, str | None]] = field(default_factory=list)  # action, table
    hidden: set[str] = field(default_factory=set)
    breaks: list[str] = field(default_factory=list)  # sentences on rows and views that it leaves broken
    has_triggers: bool = False  # which an undo will fire
    no_undo: str | None = None  # why the change cannot be undone
    undo_permissions: list[tuple[str, str | None]] = field(default_factory=list)  # what an undo will need
    undo_needs: str | None = None  # one of those that the actor lacks
    digest: str = ""  # of the rows reached, the values written and the database's files, with a space between

    @property
    def is_empty(self) -> bool:
        return not (self.rows or self.schema)

    @property
    def tables(self) -> set[str]:
        """Those that it changes or uses."""
        changed = {part.table for part in self.rows} | {part.table for part in self.schema}
        return changed | {table for _, table in self.permissions if table}

    def matches(self, shown: str) -> bool:
        """Whether this is the effect that had that digest, but for the clock and chance.

        New values that differ although nobody has written to the database can only come from those.
        """
        (reached, written, files), before = self.digest.split(" "), shown.split(" ")
        return reached == before[0] and (written == before[1] or "" != files == before[2])
