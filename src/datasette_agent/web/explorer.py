"""The routes of the explorer and its reports."""

from dataclasses import asdict
from typing import Any

from datasette import Response
from datasette.utils import tilde_decode

from ..builtin.documents.library import library_of
from ..builtin.explorer.reports import Report, reports_of
from ..builtin.explorer.starting import start_report
from ..builtin.queries import SQL_QUERY
from ..builtin.services import supervisor_of
from ..common import Json, compact, encodable
from ..data.access import one_database
from ..data.errors import DataError
from ..runtime.refused import Refused
from .report_export import report_html, report_markdown
from .responses import exactly, html_file, markdown_file, site_page
from .visit import Visit

LONGEST_FOCUS = 10_000


async def own_report(visit: Visit) -> Report:
    if not (report := await reports_of(visit.datasette).find(visit.path["document"])):
        raise Refused("There is no such report.", 404)
    if report.owner != await visit.owner():
        raise Refused("This report belongs to someone else.", 403)
    return report


async def form(visit: Visit) -> Any:
    database, table = (tilde_decode(visit.path.get(name, "")) for name in ("database", "table"))
    try:
        seen = await one_database(visit.datasette, visit.actor, database)
        table = table and seen.table(table).name
    except DataError as error:
        raise Refused(str(error), 404) from None
    reports = await reports_of(visit.datasette).about(await visit.owner(), seen.name, table or None)
    context = {"subject": {"database": seen.name, "table": table}, "reports": reports}
    return await site_page(visit, "agent_explore.html", context)


async def _start(visit: Visit, response: Any, given: Json) -> Report:
    database, table, extra = (given.get(name) or None for name in ("database", "table", "extra_prompt"))
    if not database or not all(isinstance(value, str | None) for value in (database, table, extra)):
        raise Refused('The body must have a "database"; it, "table" and "extra_prompt" are text.')
    if len(extra or "") > LONGEST_FOCUS:
        raise Refused(f"extra_prompt may have at most {LONGEST_FOCUS:,} characters.")
    owner = await visit.owner_for(response)
    return await start_report(visit.datasette, visit.actor, owner, database, table, extra and encodable(extra))


async def start(visit: Visit) -> Any:
    response = Response.json({})
    report = await _start(visit, response, await visit.body())
    response.body = compact({"report_id": report.id, "agent_id": report.agent_id})
    return response


async def start_from_form(visit: Visit) -> Any:
    response = Response.redirect("")
    report = await _start(visit, response, await visit.form())
    response.headers["Location"] = visit.datasette.urls.path(f"/-/agent/explore/report/{report.id}")
    return response


async def read(visit: Visit) -> Any:
    report, texts = await own_report(visit), library_of(visit.datasette).texts
    supervisor = supervisor_of(visit.datasette)
    run = await supervisor.runs.find(report.agent_id or "")
    about: Json = {
        f"agent_{name}": run and getattr(run, name) for name in ("status", "final_message", "error", "conversation_id")
    }
    if not visit.request.args.get("brief"):
        about |= {
            "content": (await texts.read(report.id)).content,
            "updated_at": (await texts.history(report.id))[-1].created_at,
        }
    about = await supervisor.described(run, about) if run else about
    return Response.json({name: value for name, value in asdict(report).items() if name != "owner"} | about)


async def stop(visit: Visit) -> Any:
    supervisor = supervisor_of(visit.datasette)
    if (run := await supervisor.runs.find((await own_report(visit)).agent_id or "")) and run.is_live:
        await supervisor.cancel(run, visit.caller)
    return await read(visit)


async def _citation(visit: Visit) -> Json:
    number = int(visit.path["seq"])
    if not (found := await reports_of(visit.datasette).citations((await own_report(visit)).id, [number])):
        raise Refused("No query was run under this number.", 404)
    return found[number]


async def citation(visit: Visit) -> Any:
    return exactly(await _citation(visit))


async def run_again(visit: Visit) -> Any:
    cited = await _citation(visit)
    output = await SQL_QUERY.fn(visit.datasette, visit.actor, cited["database"], cited["sql"], params=cited["params"])
    return exactly(output)


async def export(visit: Visit) -> Any:
    report, extension = await own_report(visit), visit.path["format"]
    title = (await library_of(visit.datasette).find(report.owner, report.id)).title
    if extension == "html":
        return await html_file(visit, title, await report_html(visit.datasette, visit.actor, report))
    return await markdown_file(visit, title, await report_markdown(visit.datasette, visit.actor, report))
