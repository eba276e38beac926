"""Runs the catalog's statements on an engine, each call in one transaction."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Engine, Insert, func, select

from ..common import Json
from .catalog import Action, Catalog, Read, Write, as_objects, as_stored
from .errors import CrudError, explain
from .sqlite import register_functions


@dataclass(frozen=True)
class Change:
    """A write that has run and is not yet committed."""

    action: Action
    table: str
    rows: list[Json]  # the new row of a create; otherwise the rows as they were
    values: Json


def _autocommits(connection: Connection) -> bool:
    try:
        return connection.dialect.detect_autocommit_setting(connection.connection.dbapi_connection)  # type: ignore[arg-type]
    except NotImplementedError:
        return connection.default_isolation_level == "AUTOCOMMIT"


@contextmanager
def _conversions() -> Iterator[None]:
    """SQLAlchemy's types raise plain errors for a stored value that they cannot read."""
    try:
        yield
    except (ValueError, TypeError, OverflowError) as error:
        raise CrudError(f"A value does not match its column's type: {explain(error)}") from error


@dataclass(frozen=True)
class Database:
    engine: Engine
    catalog: Catalog
    approve: Callable[[Change], bool] | None
    time_limit: float

    def read(self, read: Read) -> Json:
        with self._transaction(writing=False) as connection, self._time_limited(connection), _conversions():
            rows = connection.execute(read.rows).all()
            total = read.known_total(len(rows))
            return read.result(rows, connection.execute(read.total).scalar_one() if total is None else total)

    def write(self, write: Write) -> Json:
        with self._transaction(writing=True) as connection:
            with self._time_limited(connection), _conversions():
                result, rows = (self._create if write.action == "create" else self._change)(connection, write)
            if self.approve and rows and not self.approve(Change(write.action, write.table, rows, write.values)):
                raise CrudError("The change was not approved, so nothing was changed.")
        return result

    def _create(self, connection: Connection, write: Write) -> tuple[Json, list[Json]]:
        assert isinstance(write.statement, Insert)
        exposed = self.catalog.tables[write.table]
        if connection.dialect.insert_returning:
            returned = connection.execute(write.statement.returning(*map(as_stored, exposed.columns.values())))
            rows = as_objects(exposed.columns, returned)
        else:
            key: Any = connection.execute(write.statement).inserted_primary_key
            rows = [write.values | as_objects((column.name for column in exposed.table.primary_key), [key])[0]]
            rows = [{name: value for name, value in rows[0].items() if name in exposed.columns}]
        if not rows:
            raise CrudError("A rule or trigger of the table ignored the row, so nothing was changed.")
        return {"key": {name: rows[0][name] for name in write.key} or None}, rows

    def _change(self, connection: Connection, write: Write) -> tuple[Json, list[Json]]:
        if not self.approve or write.matching is None:
            return {"count": connection.execute(write.statement).rowcount}, []
        columns = self.catalog.tables[write.table].columns
        rows = as_objects(columns, connection.execute(write.matching.with_for_update()))
        if connection.execute(write.statement).rowcount != len(rows):
            raise CrudError("The rows written were not the rows that matched, so nothing was changed. Try again.")
        return {"count": len(rows)}, rows

    @contextmanager
    def _transaction(self, writing: bool) -> Iterator[Connection]:
        """A real transaction, also on an engine that is set to autocommit."""
        with self.engine.connect() as connection:
            driver: Any = connection.connection.driver_connection
            on_sqlite = connection.dialect.name == "sqlite"
            if not on_sqlite and _autocommits(connection):
                connection.execution_options(isolation_level="READ COMMITTED")
            if on_sqlite and not connection.info.get(__name__):
                register_functions(driver)
                connection.info[__name__] = True
            with connection.begin():
                if not on_sqlite or driver.in_transaction:
                    yield connection
                    return
                connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
                try:
                    yield connection
                    connection.exec_driver_sql("COMMIT")
                finally:
                    if driver.in_transaction:
                        driver.execute("ROLLBACK")

    @contextmanager
    def _time_limited(self, connection: Connection) -> Iterator[None]:
        if connection.dialect.name == "postgresql":
            connection.execute(select(func.set_config("statement_timeout", f"{self.time_limit * 1000:.0f}", True)))
        if connection.dialect.name != "sqlite":
            yield
            return
        driver: Any = connection.connection.driver_connection
        deadline = time.monotonic() + self.time_limit
        driver.set_progress_handler(lambda: time.monotonic() > deadline, 1_000)
        try:
            yield
        finally:
            driver.set_progress_handler(None, 0)
