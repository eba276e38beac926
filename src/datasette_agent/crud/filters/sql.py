"""SQL whose spelling depends on the database. Templates are ours; whatever a filter holds is bound."""

import functools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Table
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from ..errors import CrudError
from ..values import INT64

PREFIX = "dplyr_"
LONGEST_SQL = 400_000
_SLOT = re.compile(r"\$(\d+|\*)")


@dataclass(frozen=True)
class Spelling:
    """Templates for one operation. $0 is its first argument, and $* all of them with `separator` between.

    A database without a template of its own uses `portable`. Without that too, the filter is refused.
    """

    portable: str | None = None
    sqlite: str | None = None
    postgresql: str | None = None
    mysql: str | None = None
    separator: str = ", "
    what: str = "This filter"
    python: Callable[..., Any] | None = None  # works out constants


SQLITE_FUNCTIONS: dict[str, Callable[..., Any]] = {}


def computed(name: str, python: Callable[..., Any], postgresql: str | None, sqlite: str | None = None) -> Spelling:
    """An operation that gives NA for NA. Unless SQLite has a faithful way of its own, it calls `python`."""

    @functools.wraps(python)
    def guarded(*arguments: Any) -> Any:
        if None in arguments or bytes in map(type, arguments):
            return None
        result = python(*arguments)
        if isinstance(result, float):
            return None if math.isnan(result) else result
        return float(result) if isinstance(result, int) and result not in INT64 else result

    if sqlite is None:
        SQLITE_FUNCTIONS[PREFIX + name] = guarded
    return Spelling(None, sqlite or f"{PREFIX}{name}($*)", postgresql, what=name, python=guarded)


class Fragment(ColumnElement[Any]):
    inherit_cache = False

    def __init__(self, spelling: Spelling | str, *parts: ColumnElement[Any] | Table) -> None:
        self.spelling = Spelling(spelling) if isinstance(spelling, str) else spelling
        self.parts: Sequence[ColumnElement[Any] | Table] = parts
        self.reads_table: bool = any(
            isinstance(part, Table) or (isinstance(part, Fragment) and part.reads_table) for part in parts
        )


@compiles(Fragment)
def _compile(fragment: Fragment, compiler: SQLCompiler, **options: Any) -> str:
    spelling, database = fragment.spelling, compiler.dialect.name
    own = {"sqlite": spelling.sqlite, "postgresql": spelling.postgresql, "mysql": spelling.mysql}
    template = own.get(database.replace("mariadb", "mysql")) or spelling.portable
    if template is None:
        raise CrudError(f"{spelling.what} cannot be made to mean on {database} what it means in R. Try another way.")

    @functools.cache
    def part(index: int) -> str:
        element = fragment.parts[index]
        return compiler.process(element, **({"asfrom": True} if isinstance(element, Table) else options))

    size = 0

    def fill(index: int) -> str:
        # Templates repeat their arguments, so nesting could grow without bound.
        nonlocal size
        if (size := size + len(part(index))) > LONGEST_SQL:
            raise CrudError("The filter would become too much SQL. Simplify it.")
        return part(index)

    def slot(match: re.Match[str]) -> str:
        indexes = range(len(fragment.parts)) if match[1] == "*" else [int(match[1])]
        return spelling.separator.join(map(fill, indexes))

    return _SLOT.sub(slot, compiler.post_process_text(template))  # type: ignore[no-untyped-call]
