"""From what the user chose under a table to the arguments of `render_chart`. SQL adds up a result that is cut."""

import math
from dataclasses import dataclass, replace
from typing import Any

from ...common import Actor, Json, free_name, plural
from ...data.errors import DataError
from ...data.reader import Query, select
from ...data.sqltext import as_written, bare_statement
from .spec import ADDING
from .tool import most_chart_rows


@dataclass(frozen=True)
class Choice:
    """Columns count from 0. With no `value`, rows are counted."""

    type: str
    by: int
    value: int | None = None
    color: int | None = None
    facet: int | None = None


def _is_number(column: str) -> str:
    """True also of text that is wholly a number, as it is in the browser."""
    return f"cast({column} as numeric) = {column}"


class _Rows:
    """A query as a table in which each column has a name of its own."""

    def __init__(self, datasette: Any, actor: Actor, query: Query, columns: list[str]) -> None:
        self.datasette, self.actor, self.query = datasette, actor, query
        self.names: list[str] = []
        for column in columns:
            self.names.append(free_name(column or "column", self.names, " "))
        self.table = "result"
        while self.table in query.sql.lower():
            self.table += "_"

    def sql(self, selection: str) -> str:
        names = ", ".join(map(as_written, self.names))
        return f"with {self.table}({names}) as (\n{bare_statement(self.query.sql)}\n)\n{selection}"

    async def cut_at(self, sql: str) -> int | None:
        """How many rows of this SQL a chart would hold, if not all."""
        result = await select(self.datasette, self.actor, replace(self.query, sql=sql), most_chart_rows(self.datasette))
        return len(result.rows) if result.truncated else None

    async def survey(self, name: str) -> tuple[int, float]:
        """How many of a column's values are text that is no number, and the range of the others."""
        column = as_written(name)
        number = f"iif({_is_number(column)}, cast({column} as real), null)"
        sql = self.sql(f"select count({column}) - count({number}), max({number}) - min({number}) from {self.table}")
        [[texts, spread]] = (await select(self.datasette, self.actor, replace(self.query, sql=sql))).rows
        return int(texts or 0), float(spread or 0)

    def grouped(self, keys: list[str], figure: str, name: str, order: str = "") -> str:
        """By default the groups come in the order of their first rows."""
        place, numbers = as_written(free_name("place", [*self.names, name])), range(1, len(keys) + 1)
        return self.sql(
            f"select {', '.join(keys)}, {figure} as {as_written(name)}\n"
            f"from (select *, row_number() over () as {place} from {self.table})\n"
            f"group by {', '.join(map(str, numbers))} order by {order or f'min({place})'}"
        )


async def _added_up(rows: _Rows, choice: Choice) -> tuple[str, str, str]:
    """The SQL that covers every row, the name of its figure, and a title that says what is left out."""
    by, is_histogram = rows.names[choice.by], choice.type == "histogram"
    value = None if choice.value is None or is_histogram else rows.names[choice.value]
    positions = dict.fromkeys(at for at in (choice.by, choice.color, choice.facet) if at is not None)
    keys = [as_written(rows.names[at]) for at in positions]
    texts, spread = await rows.survey(value or by) if value or is_histogram else (0, 0)
    name, figure = free_name(f"Sum of {value}" if value else "Rows", rows.names, " "), "count(*)"
    title = f"Distribution of {by}" if is_histogram else f"{name} by {by}"
    if value:
        figure = f"sum({as_written(value)})" + f" filter (where {_is_number(as_written(value))})" * bool(texts)
        title += f", without {plural(texts, 'row')} of text" * bool(texts)
    sql = rows.grouped(keys, figure, name)
    if (fitting := await rows.cut_at(sql)) is None:
        return sql, name, title
    if is_histogram and 0 < spread < math.inf:
        # Each bin that is drawn is a whole number of these.
        width = 10.0 ** (math.floor(math.log10(spread)) - 2)
        floor = f"round({keys[0]} / {width} - 0.499999999) * {width}"
        sql = rows.grouped([f"iif({_is_number(keys[0])}, {floor}, null) as {keys[0]}", *keys[1:]], figure, name)
        if await rows.cut_at(sql) is None:
            return sql, name, title
    elif len(keys) == 1 and choice.type == "barX":
        sql = rows.grouped(keys, figure, name, f"abs({figure}) desc")
        return f"{sql} limit {fitting}", name, f"{title}, for the {fitting:,} largest"
    elif len(keys) == 1 and not is_histogram:
        return f"{sql} limit {fitting}", name, f"{title}, for its first {plural(fitting, 'value')}"
    raise DataError(f"That makes more than {plural(fitting, 'group')}. Choose columns with fewer values.")


async def chart_arguments(
    datasette: Any, actor: Actor, query: Query, columns: list[str], choice: Choice, is_cut: bool
) -> Json:
    rows = _Rows(datasette, actor, query, columns)
    named = {
        channel: rows.names[at]
        for channel in ("by", "value", "color", "facet")
        if (at := getattr(choice, channel)) is not None
    }
    sql = query.sql if rows.names == columns else rows.sql(f"select * from {rows.table}")
    if (is_cut and choice.type in ADDING) or (choice.value is None and choice.type != "histogram"):
        sql, figure, named["title"] = await _added_up(rows, choice)
        named["weight" if choice.type == "histogram" else "value"] = figure
    axes = {"by": "y", "value": "x"} if choice.type == "barX" else {"by": "x", "value": "y"}
    given = {"database": query.database, "sql": sql, "chart_type": choice.type}
    parameters = {"params": query.parameters} if query.parameters else {}
    return given | parameters | {axes.get(channel, channel): name for channel, name in named.items()}
