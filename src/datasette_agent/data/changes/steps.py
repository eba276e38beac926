"""What is stored of a change so that it can be undone, last step first. Change these classes only by adding."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class TableImages:
    table: str
    columns: list[str]
    images: int  # the number of its set of images
    rewritten: list[str] = field(default_factory=list)  # the columns that an undo must set
    stamped: list[str] = field(default_factory=list)  # those that triggers stamp or count up at every write


@dataclass(frozen=True)
class RowsStep:
    tables: list[TableImages]  # those that triggers write to come last
    kind: Literal["rows"] = "rows"
    imported: tuple[int, str] | None = None  # of a table that was dropped as it was imported: its rows and fingerprint


@dataclass(frozen=True)
class SchemaStep:
    undo: list[str]
    expected: dict[str, str | None] = field(default_factory=dict)  # the SQL of objects, as the step left them
    occupied: tuple[str, str] | None = None  # a table, and which of its rows would lose data that came later
    kept: dict[str, str] = field(default_factory=dict)  # the SQL of tables whose keys must not follow a rename back
    kind: Literal["schema"] = "schema"
    fingerprint: tuple[str, str] | None = None  # an imported table, and what its rows must still be
    # Where a table took over another's name: what followed it there. All else means the other, and must not go back.
    followers: list[str] | None = None


@dataclass(frozen=True)
class ColumnStep:
    """A dropped column. SQLite can put one back only at the end, so the table is rebuilt."""

    rows: TableImages
    column: str
    before: str
    after: str
    kind: Literal["column"] = "column"


Step = RowsStep | SchemaStep | ColumnStep
