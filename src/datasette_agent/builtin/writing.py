"""The tools `execute_write_sql` and `undo_change`, and the approval that every change goes through."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from ..common import Actor, Json
from ..data.access import point_to_home
from ..data.changes import path
from ..data.changes.effect import Effect
from ..data.changes.gate import HIDDEN_TABLE
from ..data.changes.history import Viewer, plan_undo
from ..data.changes.ledger import Change, ledger_of
from ..data.changes.plans import Batch, Plan
from ..data.changes.statements import Statement, check_batch
from ..data.changes.wording import counts_phrase
from ..data.errors import DataError
from ..data.reader import named_parameters
from ..data.sqltext import as_written
from ..tools import AgentTool, ToolContext
from .card import Card, card_for
from .results import DECLINED, TEXT, arguments, render, write_result

MOST_ATTEMPTS = 3  # where approval is automatic, and so nobody would end the asking
Draw = Callable[[Any, Effect, bool], Card]  # from the plan, its effect, and whether an earlier one was shown


async def summary_of(viewer: Viewer, change: Change) -> list[str]:
    hidden = {table for table in change.tables if not await viewer.may_view(change.database, table)}
    rows = [f"{HIDDEN_TABLE if c.table in hidden else c.table}: {counts_phrase(c)}" for c in change.counts]
    return rows + [f"{HIDDEN_TABLE} altered" if table in hidden else phrase for table, phrase in change.schema]


def _returned(change: Change) -> list[Json]:
    """The rows of each RETURNING clause."""
    return [
        {"columns": rows[0], "rows": [row.values() for row in rows], "note": result["truncated"] and "There are more."}
        for result in change.results
        if (rows := result["rows"])
    ]


async def _applied(context: ToolContext, change: Change) -> Json:
    summary = await summary_of(viewer := Viewer(context.datasette, context.actor), change)
    return {
        "ok": True,
        "database": change.database,
        "change_id": change.id,
        "effect": summary,
        "can_undo": not change.no_undo and await viewer.may_undo(change),
        **({"warning": " ".join(change.breaks)} if change.breaks else {}),
        **(
            {"undid": change.undoes, "is_redo": not await ledger_of(context.datasette).is_reversal(change)}
            if change.undoes
            else {"statements_executed": len(change.results), "results": change.results}
        ),
        "_html": render("agent_changed.html", summary=summary, returned=_returned(change)),
    }


async def after_a_crash(context: ToolContext) -> Json:
    await path.recover(context.datasette)
    change = await ledger_of(context.datasette).made_in(context.conversation_id or "", context.call_key)
    if not change:
        raise DataError("The server stopped before this change was applied. Nothing was written.")
    if change.status == "unknown":
        raise DataError(
            "The server stopped while applying this change, and the same rows have been changed again since, "
            "so it is not known whether it was applied. Look at the rows before trying again."
        )
    return await _applied(context, change)


async def change_with_approval(
    context: ToolContext, prepare: Callable[[], Awaitable[tuple[str, Plan]]], draw: Draw = card_for
) -> Json:
    """Preview, ask, apply. `prepare` gives the database and the plan. A tool asks its own questions before this."""
    try:
        if context.was_interrupted:
            return await after_a_crash(context)
        digests = list(filter(None, context.memos))  # an approval's memo is the digest of the effect that it showed
        approvals = [await context.ask_user("") for _ in digests]
        if approvals and not approvals[-1]:
            return DECLINED
        change = await _negotiate(context, *await prepare(), draw, shown=digests[-1] if digests else None)
    except asyncio.CancelledError:  # `apply` lets no cancellation through once it has committed
        return {"ok": False, "stopped": True, "error": "This was stopped. Nothing was written."}
    if not isinstance(change, Change):
        return change
    reporting = asyncio.ensure_future(_applied(context, change))
    try:
        return await asyncio.shield(reporting)
    except asyncio.CancelledError:
        return await reporting


async def _negotiate(context: ToolContext, database: str, plan: Plan, draw: Draw, shown: str | None) -> Change | Json:
    datasette, actor, origin = context.datasette, context.actor, path.Origin(context.conversation_id, context.call_key)
    effect = None if shown else await path.preview(datasette, actor, database, plan)
    for _ in range(MOST_ATTEMPTS):
        if effect:
            if effect.is_empty:
                nothing = "This would change nothing, so nothing was written."
                return {
                    "ok": True,
                    "database": effect.database,
                    "effect": [],
                    "message": nothing,
                    "results": effect.results,
                }
            card = await asyncio.to_thread(draw, plan, effect, shown is not None)
            if not await context.ask_user(card.prompt, html=card.html, text=card.text, memo=effect.digest):
                return DECLINED
            shown = effect.digest
        try:
            return await path.apply(datasette, actor, database, plan, shown or "", origin)
        except path.EffectChanged as changed:
            effect = changed.effect
    raise DataError("The effect was different each time it was tried, so nothing was written.")


@write_result
async def execute_write_sql(
    datasette: Any, actor: Actor, context: ToolContext, database: str, statements: list[Json | str]
) -> Json:
    async def prepare() -> tuple[str, Plan]:
        given: list[Json] = [
            {"sql": statement} if isinstance(statement, str) else statement for statement in statements
        ]
        batch = [Statement(item["sql"], named_parameters(item.get("params"))) for item in given]
        await asyncio.to_thread(check_batch, batch)
        return database, Batch(batch)

    try:
        return await change_with_approval(context, prepare)
    except DataError as error:
        if (home := await point_to_home(datasette, actor, error)) and context.is_users_own:
            raise DataError(f"{error} Start with /sql @{as_written(home)}", **error.details) from None
        raise


@write_result
async def undo_change(datasette: Any, actor: Actor, context: ToolContext, change_id: str | None = None) -> Json:
    async def prepare() -> tuple[str, Plan]:
        latest = None if change_id else await ledger_of(datasette).next_to_undo(context.conversation_id or "")
        if not (chosen := change_id or (latest and latest.id)):
            raise DataError(
                "This conversation has no change to undo. One made elsewhere, or before a message was edited, "
                "is undone by its Undo button or its change_id."
            )
        return await plan_undo(datasette, actor, chosen, context.conversation_id)

    return await change_with_approval(context, prepare)


_STATEMENT = arguments(["sql"], sql=TEXT, params={"type": "object", "description": "Values for :named parameters."})
EXECUTE_WRITE_SQL = AgentTool(
    "execute_write_sql",
    "Change data or schema: INSERT, UPDATE, DELETE, CREATE, ALTER, DROP. The statements run as one transaction. "
    "The user is shown the exact effect and approves it, so do not ask first.",
    arguments(
        ["database", "statements"], database=TEXT, statements={"type": "array", "items": {"anyOf": [_STATEMENT, TEXT]}}
    ),
    execute_write_sql,
    safe_to_repeat=True,
    writes=True,
)
UNDO_CHANGE = AgentTool(
    "undo_change",
    "Take back a change by its change_id, or the latest of this conversation, once the user approves.",
    arguments([], change_id=TEXT),
    undo_change,
    safe_to_repeat=True,
    writes=True,
)
