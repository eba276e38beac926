"""The tools of an explorer's run. Its queries are kept, so that the report can cite them."""

import json
from dataclasses import replace
from typing import Any

from ...common import Actor, Json, compact, encodable
from ...data.errors import DataError
from ...edit import EditError
from ...tools import AgentTool, ToolContext
from ..charts.blocks import chart_problems
from ..documents.library import BY_AGENT, library_of
from ..queries import SQL_QUERY
from ..results import TEXT, arguments, json_result
from ..tables import DESCRIBE_TABLE, LIST_TABLES, SEARCH
from .reports import cited_in, evidence, reports_of, with_single_citations

FINDINGS_END = "## Profile"


def _with_finding(report: str, finding: str) -> str:
    """Findings go above the profile, where a reader looks first."""
    above, heading, below = report.rpartition(f"\n{FINDINGS_END}\n")
    return f"{above}\n{finding}\n{heading}{below}" if heading else f"{report}{finding}\n\n"


def explorer_tools(report: str) -> list[AgentTool]:
    async def citable_query(
        datasette: Any, actor: Actor, database: str, sql: str, params: Json | None = None, **_: Any
    ) -> str:
        result = json.loads(await SQL_QUERY.fn(datasette, actor, database, sql, params=params))
        if "error" not in result:
            total = result.get("total_rows", len(result["rows"]))
            kept = evidence(result["_query"]["database"], sql, params or {}, result["columns"], result["rows"], total)
            result = {"cite": f"[q{await reports_of(datasette).keep(report, [kept])}]", **result}
        return compact(result)

    @json_result
    async def append_to_report(datasette: Any, actor: Actor, context: ToolContext, markdown_content: str) -> Json:
        texts, finding = library_of(datasette).texts, with_single_citations(encodable(markdown_content))
        await reports_of(datasette).check_citations(report, finding)
        if problems := await chart_problems(datasette, actor, finding):
            raise DataError(f"Nothing was added. {' '.join(problems)}")
        if not any(version.details.get("call") == context.call_key for version in await texts.history(report)):
            try:
                await texts.edit(
                    report, lambda text: _with_finding(text, finding), details=BY_AGENT | {"call": context.call_key}
                )
            except EditError as error:
                raise DataError(str(error)) from None
        uncited = {} if cited_in(finding) else {"warning": "That cites no query. Follow each figure with its [q…]."}
        return {"status": "appended", "report_id": report, **uncited}

    append = AgentTool(
        "append_to_report",
        "Add a finding to the report, in Markdown. Follow each figure with the `cite` of its query, such as [q12]. "
        'For a chart, include a ```chart block of JSON: {"database", "sql", "chart_type" (barY, barX, line, areaY, dot '
        'or histogram), "x", "y", "title"}, where x, y and the optional "color" and "facet" name its columns.',
        arguments(["markdown_content"], markdown_content=TEXT),
        append_to_report,
        safe_to_repeat=True,
        writes=True,
    )
    needed = {name: SQL_QUERY.input_schema["properties"][name] for name in ("database", "sql", "params")}
    query = replace(SQL_QUERY, fn=citable_query, input_schema=arguments(["database", "sql"], **needed))
    return [LIST_TABLES, DESCRIBE_TABLE, query, SEARCH, append]
