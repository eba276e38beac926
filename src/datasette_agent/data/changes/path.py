"""Preview and apply. Both run the plan on Datasette's write thread; only apply commits, and only what was shown."""

import asyncio
import functools
import logging
import math
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ...common import Actor, actor_id, new_id, now
from ...internals.datasette import recatalogue
from ...settings import settings_of
from ...storage import StorageError
from ..access import Visible, may, one_database
from ..connections import Deadline
from ..errors import DataError
from ..hints import explain
from ..schemas import is_settled, stamp_of
from .consequences import Consequences
from .effect import Effect
from .event import announce
from .gate import Gate
from .ledger import Change, Counts, ledger_of
from .plans import Plan
from .recorder import Recorder
from .recovery import schema_mark, settle
from .shape import triggers_of
from .tally import Keep, Limits, Tally
from .transaction import broken_keys, transaction
from .undo import permissions_to_undo
from .wording import schema_phrase

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Origin:
    conversation: str | None
    call: str | None


class EffectChanged(Exception):
    """Nothing was written, because the plan now does something else."""

    def __init__(self, effect: Effect) -> None:
        self.effect = effect


async def preview(datasette: Any, actor: Actor, database: str, plan: Plan) -> Effect:
    run = await _Run.prepare(datasette, actor, database, plan)
    return await run.on_write_thread(run.preview)


async def apply(datasette: Any, actor: Actor, database: str, plan: Plan, digest: str, origin: Origin) -> Change:
    """Raises `EffectChanged` unless the effect matches this digest. Cancelling it after the commit has no effect."""
    run = await _Run.prepare(datasette, actor, database, plan)
    name = run.gate.seen.name
    details = (plan.statements, plan.is_raw_sql, plan.undoes)
    change = Change(new_id(), name, now(), actor_id(actor), origin.conversation, origin.call, *details)
    change = await run.on_write_thread(functools.partial(run.apply, change=change, digest=digest))
    with suppress(asyncio.CancelledError):
        await asyncio.shield(_after_commit(datasette, actor, change))
    return change


async def recover(datasette: Any) -> None:
    """Settle the changes that a crash left unfinished."""
    ledger = ledger_of(datasette)
    for name in await ledger.unsettled_databases():

        def look(connection: sqlite3.Connection, name: str = name) -> list[Change]:
            with transaction(connection):
                return settle(connection, ledger, name)

        if (database := datasette.databases.get(name)) and database.is_mutable:
            for change in await database.execute_write_fn(look, transaction=False):
                await _after_commit(datasette, (change.actor_id and {"id": change.actor_id}) or None, change)


async def _after_commit(datasette: Any, actor: Actor, change: Change) -> None:
    if change.schema:
        with suppress(sqlite3.Error):  # it is tried again at the next use
            await recatalogue(datasette, datasette.databases[change.database], change.schema_marks[1][0])
    await announce(datasette, actor, change)


class _Run:
    def __init__(self, datasette: Any, actor: Actor, seen: Visible, plan: Plan) -> None:
        self.gate = Gate(datasette, actor, seen)
        self._plan, self._settings, self._ledger = plan, settings_of(datasette), ledger_of(datasette)
        self._database = datasette.databases[seen.name]
        self._deadline = Deadline(math.inf)  # the clock starts when the write thread is free
        self._may_commit = False

    @classmethod
    async def prepare(cls, datasette: Any, actor: Actor, database: str, plan: Plan) -> _Run:
        seen = await one_database(datasette, actor, database)
        if not datasette.databases[seen.name].is_mutable:
            raise DataError(f"The database {seen.name} is immutable: it was opened read-only.")
        if not datasette.setting("num_sql_threads"):
            raise DataError("Changing data needs Datasette's write thread, which num_sql_threads=0 turns off.")
        run = cls(datasette, actor, seen, plan)
        if plan.is_raw_sql:
            if not await may(datasette, actor, "execute-write-sql", seen.name):
                raise DataError(f"Permission denied: need execute-write-sql on {seen.name}")
            run.gate.used["execute-write-sql", None] = None
        return run

    async def on_write_thread[T](self, work: Callable[[sqlite3.Connection], T]) -> T:
        def guarded(connection: sqlite3.Connection) -> T | Exception:
            """Datasette would print an exception, and these are for the model."""
            try:
                return work(connection)
            except DataError as error:
                return error
            except EffectChanged as changed:
                return EffectChanged(self._for_actor(changed.effect))
            except (sqlite3.Error, TimeoutError, StorageError) as error:
                return self._explain(error)

        async def run() -> T | Exception:
            outcomes: list[T | Exception] = []
            try:
                await self._database.execute_write_fn(lambda db: outcomes.append(guarded(db)), transaction=False)
            except Exception as error:  # from a write_wrapper, such as Datasette's own, which reads the schema
                if outcomes:  # it comes too late to matter: we may have committed
                    logger.exception("A write_wrapper failed after a change")
                else:
                    return self._explain(error) if isinstance(error, sqlite3.Error) else error
            return outcomes[0]

        task = asyncio.ensure_future(run())
        while True:
            try:
                outcome = await asyncio.shield(task)
                break
            except asyncio.CancelledError:
                self._deadline.stop()
                if not self._may_commit or task.cancelled():  # otherwise it is too late, and the outcome must be told
                    raise
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def preview(self, connection: sqlite3.Connection) -> Effect:
        with transaction(connection, enforce_keys=not self._plan.undoes) as has_keys:
            effect = _digested(self._record(connection, has_keys, None), self._files())
        return self._for_actor(effect)

    def apply(self, connection: sqlite3.Connection, change: Change, digest: str) -> Change:
        with transaction(connection, enforce_keys=not self._plan.undoes) as has_keys:
            settle(connection, self._ledger, change.database)  # before this change blurs what an earlier one did
            self._ledger.save(change)
            try:
                before, files = schema_mark(connection), self._files()
                recorder = self._record(connection, has_keys, functools.partial(self._ledger.keep, change.id))
                if not _digested(recorder, files).matches(digest):
                    raise EffectChanged(_digested(recorder, self._files()))
                change = _completed(change, recorder, [before, schema_mark(connection)])
                self._ledger.save(change)
                self._may_commit = True
                if self._deadline.passed():
                    raise TimeoutError
                connection.commit()
            except BaseException:
                self._ledger.discard(change.id)
                raise
        change = replace(change, status="applied")
        with suppress(StorageError):  # it is committed, and the next look at the rows will say so
            self._ledger.save(change)
        return change

    def _record(self, connection: sqlite3.Connection, has_keys: bool, keep: Keep | None) -> Recorder:
        settings, gate = self._settings, self.gate
        self._deadline.within(settings.write_seconds)
        if self._deadline.passed():
            raise TimeoutError
        recorder = Recorder(
            connection, gate.seen.name, Tally(Limits(settings.max_change_rows, settings.undo_rows), keep)
        )
        consequences = Consequences(connection, gate.seen)
        recorder.on_journal = consequences.watch
        # An undo runs with foreign keys off, so that nothing cascades; a deferred key would fail only at the commit.
        count_broken = functools.partial(broken_keys, connection, deferred_only=not self._plan.undoes)
        with self._deadline.watching(connection):
            broken = count_broken() if has_keys else 0
            self._plan.run(recorder, gate)
            recorder.close_journals()
            if has_keys and count_broken() > broken:
                raise DataError("FOREIGN KEY constraint failed: rows would point to rows that do not exist.")
            for subject, sentence in consequences.found(recorder.effect):
                recorder.effect.breaks.append(sentence)
                recorder.tally.note(subject)  # without the count, which chance may set
        effect = recorder.effect
        effect.permissions, effect.no_undo = list(gate.used), recorder.tally.no_undo
        effect.has_triggers = any(triggers_of(connection, part.table) for part in effect.rows)
        effect.undo_permissions = list(dict.fromkeys(permissions_to_undo(effect, recorder.steps)))
        recorder.tally.note(effect.no_undo)
        return recorder

    def _for_actor(self, effect: Effect) -> Effect:
        """After the transaction: to judge a new table Datasette reads the database, which a large change locks."""
        lacking = (action for action, table in effect.undo_permissions if not self.gate.allows(action, table))
        hidden = {table for table in effect.tables if not self.gate.may_view(table)}
        return replace(effect, hidden=hidden, undo_needs=next(lacking, None))

    def _files(self) -> str:
        """Differs once anyone has written to the database. Empty where that is not sure."""
        stamp = stamp_of(self._database)
        return f"{stamp}".replace(" ", "") if is_settled(stamp) else ""

    def _explain(self, error: Exception) -> DataError:
        if self._deadline.passed():
            limit = f"{self._settings.write_seconds:g} s (the write_seconds setting)"
            return DataError(
                f"The batch was interrupted, by Stop or at the time limit of {limit}. Nothing was written."
            )
        return DataError(
            f"{explain(error, '', self.gate.seen) or type(error).__name__}".rstrip(".") + ". Nothing was written."
        )


def _digested(recorder: Recorder, files: str) -> Effect:
    return replace(
        recorder.effect, digest=f"{recorder.tally.reached.hexdigest()} {recorder.tally.written.hexdigest()} {files}"
    )


def _completed(change: Change, recorder: Recorder, marks: list[tuple[int, str]]) -> Change:
    effect = recorder.effect
    return replace(
        change,
        counts=[Counts(part.table, part.added, part.changed, part.removed) for part in effect.rows],
        schema=[(part.table, schema_phrase(part)) for part in effect.schema],
        tables=sorted(effect.tables),
        results=effect.results,
        steps=recorder.steps,
        undo_permissions=effect.undo_permissions,
        breaks=effect.breaks,
        no_undo=effect.no_undo,
        schema_marks=marks,
        status="prepared",
    )
