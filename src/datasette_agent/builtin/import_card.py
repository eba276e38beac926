"""The approval card of an import: each table's columns, types and first rows."""

from ..common import Json, plural
from ..data.changes.effect import Effect
from ..data.changes.importing import Import
from .card import Card
from .results import render


def import_card(plan: Import, effect: Effect, is_again: bool, *, form: Json) -> Card:
    samples = {rows.table: [sample.after for sample in rows.samples["added"]] for rows in effect.rows}
    context = {"plan": plan, "effect": effect, "samples": samples, "plural": plural, **form}
    made = f"the table {plan.tables[0].name}" if len(plan.tables) == 1 else plural(len(plan.tables), "table")
    prompt = f"Import {plan.file} into {effect.database}, as {made}?"
    return Card(prompt, render("agent_import.html", **context), render("agent_import.txt", **context))
