"""What can be previewed and applied. Each kind of plan brings its own permission policy."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ..errors import DataError
from ..guard import check_names
from ..hints import columns_in, explain
from ..sqltext import bare_statement, mentioned, tokens, unquote, with_strict_names
from .ddl import run_ddl, without_side_effects
from .gate import Gate
from .recorder import Recorder
from .statements import Statement, verb

_ANY_WRITE = ("insert-row", "update-row", "delete-row")


class Plan(Protocol):
    @property
    def statements(self) -> list[Statement]:
        """As the user is shown them."""

    @property
    def is_raw_sql(self) -> bool:
        """Whether it needs execute-write-sql."""

    @property
    def undoes(self) -> str | None: ...

    def run(self, recorder: Recorder, gate: Gate) -> None: ...


@dataclass(frozen=True)
class Batch:
    """Raw SQL needs what Datasette's write endpoint needs, checked before each statement runs.

    SQL that we generated needs only the permission for each kind of change that it really makes.
    """

    statements: list[Statement]
    generated_for: Callable[[sqlite3.Connection], None] | None = None  # adds the SQL functions that generated SQL calls
    undoes: None = None

    @property
    def is_raw_sql(self) -> bool:
        return not self.generated_for

    def run(self, recorder: Recorder, gate: Gate) -> None:
        if self.generated_for:
            self.generated_for(recorder.connection)
            recorder.on_rows = gate.require_for_rows
        for number, statement in enumerate(self.statements, 1):
            try:
                self._run(recorder, gate, bare_statement(statement.sql), statement)
            except (DataError, sqlite3.Error, OverflowError, ValueError) as error:
                if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
                    raise
                problem = error if isinstance(error, DataError) else explain(error, statement.sql, gate.seen)
                problem.details["failed_statement"] = number
                raise problem from None

    def _run(self, recorder: Recorder, gate: Gate, sql: str, statement: Statement) -> None:
        is_ddl = verb(sql) in ("create", "drop", "alter")
        if self.is_raw_sql:
            _check_hidden(sql, gate)
        if '"' in sql and not is_ddl:
            strict = with_strict_names(sql, columns_in(sql, gate.seen))
            recorder.connection.execute(f"explain {strict}", statement.parameters).close()
        operations = recorder.analyse(sql, statement.parameters)
        if self.is_raw_sql:
            is_idle = is_ddl and all(o.operation == "unknown" for o in operations)  # DROP … IF EXISTS, of nothing
            gate.require_for_sql([] if is_idle else without_side_effects(operations) if is_ddl else operations)
        result = (
            run_ddl(recorder, sql, statement.parameters, operations)
            if is_ddl
            else recorder.run(sql, statement.parameters, operations)
        )
        recorder.effect.results.append(result)


def _check_hidden(sql: str, gate: Gate) -> None:
    hidden = mentioned(sql, gate.seen.hidden)
    check_names(sql, gate.seen, {name for name in hidden if not any(gate.allows(a, name) for a in _ANY_WRITE)})
    words = {unquote(token[0]).casefold() for token in tokens(sql)}
    # SQLite does not report a table that is read only through USING or NATURAL, and a new name would not be hidden.
    for name in hidden if words & {"using", "natural", "rename"} else ():
        if name.casefold() in words:
            gate.require("view-table", name)
