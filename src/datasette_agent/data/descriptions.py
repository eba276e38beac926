"""What a site's metadata says about its databases, tables and columns."""

import sqlite3
from typing import Any

from markupsafe import Markup

from ..internals.datasette import in_internal

# (database, table, column), with "" for the levels that do not apply, and table and column in lower case.
Descriptions = dict[tuple[str, str, str], str]

_SQL = """
select * from (
    select database_name, '', '', key, value from metadata_databases
    union all select database_name, resource_name, '', key, value from metadata_resources
    union all select database_name, resource_name, column_name, key, value from metadata_columns
) where key in ('title', 'description_html', 'description') and value != ''
order by key != 'title', key desc
"""


async def read_descriptions(datasette: Any) -> Descriptions:
    """Unfiltered: look up only what the actor may see."""

    def read(internal: sqlite3.Connection) -> Descriptions:
        return {
            (database, table.lower(), column.lower()): " ".join(
                (Markup(value).striptags() if key == "description_html" else value).split()
            )
            for database, table, column, key, value in internal.execute(_SQL)  # the plainest comes last, and stays
        }

    return await in_internal(datasette, read)
