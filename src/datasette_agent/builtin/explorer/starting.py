"""Start a report: profile first, so that there is something to read at once, then a run to look further."""

from dataclasses import replace
from typing import Any

from ...common import Actor, actor_id, encodable
from ...data.access import one_database
from ...data.errors import DataError
from ...data.profile.columns import profile_table
from ...data.profile.probe import Probe
from ...runtime.events import Caller
from ...runtime.failures import Failure
from ...runtime.models import models_of
from ...settings import settings_of
from ..documents.library import BY_AGENT, Document, library_of
from ..runs.records import Run
from ..services import supervisor_of
from .profile_text import report_text
from .reports import Report, evidence, reports_of

MOST_TABLES = 100
PROFILE_FOR_MODEL = 12_000
WITHHELD = "Row counts, ranges, common values and flaws of each table. This site does not send them to you."
TASK = """\
The report already has the profile below, so do not query or repeat what it says. Find the four to eight things that \
an analyst would most want to know: totals, trends, leaders, outliers, and how the tables relate. Add each with \
append_to_report as you find it, under a "## " heading that states the finding. Follow every figure with the `cite` \
of the query that gave it. Add a chart where it shows a trend or a ranking better than words."""


async def start_report(
    datasette: Any, actor: Actor, owner: str, database: str, table: str | None, extra: str | None
) -> Report:
    seen = await one_database(datasette, actor, database)
    if not seen.may_query:
        raise DataError(f"Permission denied: exploring {seen.name} needs the execute-sql permission.")
    tables = [seen.table(table)] if table else [found for found in seen.listed if found.kind == "table"]
    probe, profiles, left_out = Probe(datasette, actor, seen), [], [found.name for found in tables[MOST_TABLES:]]
    for found in tables[:MOST_TABLES]:
        try:
            profiles.append(await profile_table(probe, found))
        except DataError:
            left_out.append(found.name)
    subject = f"{tables[0].name} in {seen.name}" if table else seen.name
    text = encodable(report_text(f"Report on {subject}", seen.name, profiles, left_out))
    document = Document(owner, "markdown", f"Report on {subject}", None, seen.name)
    report = Report(
        document.id, owner, actor_id(actor), None, seen.name, table and tables[0].name, extra, document.created_at
    )
    queries = [
        evidence(seen.name, sql, {}, result.columns, result.rows, result.total) for sql, result in probe.evidence
    ]
    await reports_of(datasette).keep(report.id, queries)
    await library_of(datasette).create(document, text, BY_AGENT)
    await reports_of(datasette).save(report)
    goal = f"Explore {'the table' if table else 'the database'} {subject}. {extra or ''}".strip()
    run = await _look_further(datasette, actor, report, goal, text)
    await reports_of(datasette).save(report := replace(report, agent_id=run.id))
    return report


async def _look_further(datasette: Any, actor: Actor, report: Report, goal: str, profile: str) -> Run:
    supervisor = supervisor_of(datasette)
    try:
        await models_of(datasette).open(Caller(actor))
    except Failure:
        run = Run(report.owner, report.actor_id, goal, "{}", report_id=report.id, status="completed")
        await supervisor.runs.add(
            run := replace(run, final_message="No model is set up, so this is the profile alone.")
        )
        return run
    shown = profile if len(profile) <= PROFILE_FOR_MODEL else f"{profile[:PROFILE_FOR_MODEL]}\n… (cut here)"
    shown = shown if settings_of(datasette).values_in_prompt else WITHHELD
    briefing = f"{TASK}\n\n<profile>\n{shown}\n</profile>"
    return await supervisor.launch(report.owner, actor, goal, briefing=briefing, report_id=report.id)
