"""From an engine, tables and ORM classes to what is exposed."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, Engine, MetaData, Table, inspect
from sqlalchemy.orm import Mapper

from ..common import did_you_mean
from .catalog import Catalog
from .sqlite import sqlite_table

Names = str | Iterable[str] | None


def expose(sources: Sequence[object], tables: Names, exclude: Names, max_rows: int) -> tuple[Engine, Catalog]:
    engines = [source for source in sources if isinstance(source, Engine)]
    if len(engines) != 1:
        raise ValueError("Pass exactly one SQLAlchemy Engine (not an AsyncEngine), alone or with tables or classes.")
    engine = engines[0]
    wanted = None if tables is None else _names(tables)
    declared = [_declared(source) for source in sources if source is not engine]
    found = {table.fullname: table for table, _ in declared} if declared else _reflect(engine, wanted, _names(exclude))
    hidden = [(table.fullname, column) for table, unmapped in declared for column in unmapped]
    if wanted is not None:
        _check_known("tables", wanted, found)
    columns = {f"{name}.{column.name}": (name, column.name) for name, table in found.items() for column in table.c}
    # A misspelt exclusion would expose what it was meant to hide.
    _check_known("exclude", excluded := _names(exclude), [*found, *columns])
    kept = {name: table for name, table in found.items() if name not in excluded and (wanted is None or name in wanted)}
    hidden += [columns[name] for name in excluded if name in columns]
    catalog = Catalog(kept, hidden=hidden, max_rows=max_rows, dialect=engine.dialect.name)
    if not catalog.tables:
        raise ValueError("There is no table to expose.")
    return engine, catalog


def _names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _check_known(option: str, names: list[str], known: Iterable[str]) -> None:
    known = set(known)
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"{option} names {unknown[0]}, which does not exist.{did_you_mean(unknown[0], known)}")


def _declared(source: object) -> tuple[Table, list[str]]:
    """A table, and its columns that the class leaves out."""
    if isinstance(source, Table):
        return source, []
    mapper = inspect(source, raiseerr=False)
    if not isinstance(mapper, Mapper):
        raise TypeError(f"{source!r} is not an Engine, a Table or an ORM class.")
    if mapper.inherits is not None or not isinstance(table := mapper.local_table, Table):
        raise ValueError(f"{mapper.class_.__name__} is not one whole table. Pass its Table instead.")
    return table, [column.name for column in table.columns if not mapper.columns.contains_column(column)]


def _reflect(engine: Engine, wanted: list[str] | None, excluded: list[str]) -> dict[str, Table]:
    """Every table, and the views that are named."""
    with engine.connect() as connection:
        inspector = inspect(connection)
        named = [*(wanted or ()), *excluded]
        names = inspector.get_table_names() + [view for view in inspector.get_view_names() if view in named]
        if engine.dialect.name == "sqlite":
            return _sqlite_tables(connection, names)
        metadata = MetaData()
        metadata.reflect(connection, only=names, views=True, resolve_fks=False)
        return dict(metadata.tables)


def _sqlite_tables(connection: Connection, names: list[str]) -> dict[str, Table]:
    """SQLAlchemy's own reflection would reformat dates, and fail on a value of an unexpected type."""
    listed = connection.exec_driver_sql("PRAGMA table_list")
    shadows = {row.name for row in listed if row.type == "shadow"} if listed.returns_rows else set()
    tables = {}
    for name in (name for name in names if name not in shadows):
        rows = connection.exec_driver_sql("SELECT * FROM pragma_table_xinfo(?) WHERE hidden <> 1", (name,)).all()
        key = [row.name for row in sorted(rows, key=lambda row: row.pk) if row.pk]
        tables[name] = sqlite_table(name, {r.name: r.type for r in rows}, key, {r.name for r in rows if r.notnull})
    return tables
