"""The statements of a batch, and what can be refused from their text alone."""

import itertools
import sqlite3
from dataclasses import dataclass, field

from ...common import Json
from ..errors import DataError
from ..reader import check_size
from ..sqltext import bare_statement, parameter_names, tokens

MOST_STATEMENTS = 1_000
OUR_PREFIX = "datasette_agent_tmp_"
WRITING = {"insert", "replace", "update", "delete", "create", "drop", "alter"}
_READING = {"select", "values"}
_TRANSACTIONS = {"begin", "commit", "end", "rollback", "savepoint", "release"}


@dataclass(frozen=True)
class Statement:
    sql: str
    parameters: Json = field(default_factory=dict)


def split(sql: str) -> list[str]:
    pieces, start = [], 0
    for token in tokens(sql):
        if token[0] == ";" and sqlite3.complete_statement(sql[start : token.end()].replace("\0", "")):
            pieces.append(sql[start : token.start()])
            start = token.end()
    return [statement for piece in [*pieces, sql[start:]] if (statement := bare_statement(piece))]


def verb(sql: str) -> str:
    """The word that says what a statement does, past any WITH clause."""
    words, depth = [token[0].lower() for token in tokens(sql)], 0
    if words[:1] != ["with"]:
        return words[0] if words else ""
    for before, word in itertools.pairwise(words):
        depth += (before == "(") - (before == ")")
        if not depth and before == ")" and word in WRITING | _READING:
            return word
    return "with"


def check_batch(statements: list[Statement]) -> None:
    if not 0 < len(statements) <= MOST_STATEMENTS:
        raise DataError(f"A batch has 1 to {MOST_STATEMENTS:,} statements; this one has {len(statements):,}.")
    for number, statement in enumerate(statements, 1):
        try:
            _check(statement)
        except DataError as error:
            raise DataError(str(error), failed_statement=number) from None


def _check(statement: Statement) -> None:
    check_size(statement.sql, statement.parameters)
    word, found = verb(statement.sql), tokens(statement.sql)
    if word in _READING:
        raise DataError("That statement only reads. Use sql_query for it.")
    if word in _TRANSACTIONS:
        raise DataError(f"Leave out {word.upper()}: the whole batch is one transaction already.")
    if word not in WRITING:
        raise DataError(
            f"{word[:30].upper() or 'An empty statement'} is not allowed. A batch may only change rows and tables."
        )
    if len(split(statement.sql)) > 1:
        raise DataError("Give each statement as an item of its own.")
    if OUR_PREFIX in statement.sql.lower():
        raise DataError(f"Names that start with {OUR_PREFIX} are reserved.")
    if any(token[0][0] in "?@$" for token in found):
        raise DataError("Write parameters as :name.")
    names = set(parameter_names(statement.sql))
    for problem, which in (
        ("Magic parameters are not allowed", {name for name in names if name.startswith("_")}),
        ("No value was given for", names - statement.parameters.keys()),
        ("The statement has no such parameter", statement.parameters.keys() - names),
    ):
        if which:
            raise DataError(f"{problem}: {', '.join(':' + name for name in sorted(which))}")
