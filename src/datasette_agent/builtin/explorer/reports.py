"""A report is a Markdown document with the same id, plus what it is about and the queries that it may cite."""

import json
import re
from dataclasses import astuple, dataclass
from typing import Any

from ...common import Json, now, per_instance
from ...data.errors import DataError
from ...storage import Connection, storage_of

CITATION = re.compile(r"(?<!\\)\[q(\d{1,9})\]")
_GROUP = re.compile(r"(?<!\\)\[ *(q\d{1,9}(?:(?:[ ,;&\u2013-]|and)+q?\d{1,9})*) *\](?!\()", re.IGNORECASE)
KEPT_ROWS = 100


@dataclass(frozen=True)
class Report:
    id: str
    owner: str
    actor_id: str | None
    agent_id: str | None
    database_name: str
    table_name: str | None
    extra_prompt: str | None
    created_at: str


def evidence(database: str, sql: str, params: Json, columns: list[str], rows: list[Any], total: int | None) -> Json:
    found = {"columns": columns, "rows": rows[:KEPT_ROWS], "total": total}
    return {"database": database, "sql": sql, "params": params, "at": now(), **found}


def with_single_citations(text: str) -> str:
    """`[q1, q2]` as `[q1] [q2]`, the only form that is checked and linked. A range keeps its dash."""

    def split(group: re.Match[str]) -> str:
        parts = re.findall(r"\d+|[\u2013-]", group[1])
        return " ".join(f"[q{part}]" if part.isdecimal() else part for part in parts)

    return _GROUP.sub(split, text)


def cited_in(text: str) -> list[int]:
    return sorted({int(number) for number in CITATION.findall(text)})


class Reports:
    def __init__(self, datasette: Any) -> None:
        self._storage = storage_of(datasette)

    async def save(self, report: Report) -> None:
        sql = """insert into datasette_agent_reports values (?, ?, ?, ?, ?, ?, ?, ?)
                 on conflict (id) do update set agent_id = excluded.agent_id"""
        await self._storage.write(lambda connection: connection.execute(sql, astuple(report)), about=report.id)

    async def find(self, report: str) -> Report | None:
        return next(iter(await self._select("id = ?", report)), None)

    async def about(self, owner: str | None, database: str, table: str | None) -> list[Report]:
        condition = "owner = ? and database_name = ? and (? is null or table_name = ?) order by id desc limit 200"
        return await self._select(condition, owner, database, table, table)

    async def keep(self, report: str, queries: list[Json]) -> int:
        """Number these queries after those already kept, and return the last number."""

        def insert(connection: Connection) -> int:
            highest = "select coalesce(max(number), 0) from datasette_agent_citations where report = ?"
            (last,) = connection.execute(highest, [report]).fetchone()
            rows = [(report, number, json.dumps(query)) for number, query in enumerate(queries, last + 1)]
            connection.executemany("insert into datasette_agent_citations values (?, ?, ?)", rows)
            return int(last) + len(rows)

        return await self._storage.write(insert, about=report)

    async def citations(self, report: str, numbers: list[int]) -> dict[int, Json]:
        sql = "select data from datasette_agent_citations where report = ? and number = ?"
        return await self._storage.read(
            lambda db: {number: json.loads(data) for number in numbers for (data,) in db.execute(sql, [report, number])}
        )

    async def check_citations(self, report: str, text: str) -> None:
        numbers = cited_in(text)
        if unknown := sorted(set(numbers) - (await self.citations(report, numbers)).keys()):
            listed = ", ".join(f"[q{number}]" for number in unknown[:10])
            raise DataError(
                f"Nothing was added: no query was run as {listed}. Cite only a `cite` value that you were given."
            )

    async def _select(self, condition: str, *values: object) -> list[Report]:
        sql = f"select * from datasette_agent_reports where {condition}"
        return await self._storage.read(lambda connection: [Report(*row) for row in connection.execute(sql, values)])


reports_of = per_instance(Reports)
