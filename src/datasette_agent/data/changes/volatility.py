"""Which columns the clock or chance feeds, judged from the SQL of statements, triggers and defaults.

Such columns differ between a preview and its apply, so they are left out when the two are compared. A miss here is
safe: if anyone has written to the database in between, the user is asked again.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import takewhile

from ..schema import Table
from ..sqltext import tokens, unquote

Tree = list["str | Tree"]  # words in lower case, with a list for each pair of brackets
_UNSTEADY_WORD = re.compile(r"current_(?:date|time|timestamp)")
_UNSTEADY_CALL = re.compile(r"\w*(?:random|uuid|ulid)\w*|now")
_DATE_FUNCTIONS = {"date", "time", "datetime", "julianday", "unixepoch", "strftime", "timediff"}
_CLAUSES = {"from", "where", "returning", "on", "group", "order", "limit", "union", "except", "intersect", ";"}
DEEPEST = 100


def _parse(sql: str) -> Tree:
    stack: list[Tree] = [[]]
    for token in tokens(sql):
        if token[0] == "(" and len(stack) < DEEPEST:
            stack.append([])
            stack[-2].append(stack[-1])
        elif token[0] == ")" and len(stack) > 1:
            stack.pop()
        else:
            stack[-1].append(token[0].lower())
    return stack[0]


def _items(tree: Tree) -> list[Tree]:
    """The comma-separated items up to the next clause."""
    items: list[Tree] = [[]]
    for node in takewhile(lambda node: isinstance(node, list) or node not in _CLAUSES, tree):
        items.append([]) if node == "," else items[-1].append(node)
    return items


def _names(node: str | Tree) -> list[str]:
    return [unquote(node)] if isinstance(node, str) else [unquote(n) for n in node if isinstance(n, str) and n != ","]


def _reads_the_clock(function: str, arguments: Tree) -> bool:
    is_bare = "," not in arguments if function == "strftime" else not arguments
    return function in _DATE_FUNCTIONS and (is_bare or "'now'" in arguments or '"now"' in arguments)


def _selected(tree: Tree) -> list[Tree]:
    """The items of a row, looking through `* from (select …)`."""
    match tree:
        case ["*", "from", ["select", *inner], *_]:
            return _selected(inner)
    return _items(tree)


def _source(row: list[Tree], columns: list[str], position: int) -> Tree:
    """The item of a row that feeds a column. Of those that a star stands for, only the name is known."""
    stars = [index for index, item in enumerate(row) if item[-1:] == ["*"]]
    if position < min(stars, default=len(row)):
        return row[position]
    from_end = position - len(columns)
    return row[from_end] if stars and len(row) + from_end > stars[-1] else [columns[position]]


def _counts_updates(trigger: Tree, table: str, column: str, expression: Tree) -> bool:
    """Whether this is `version = version + 1`, in an update trigger of the same table."""
    header = _names(trigger[: trigger.index("on") + 2])
    return "update" in header and header[-1] == table and _names(expression)[-3:] == [column, "+", "1"]


class Volatility:
    def __init__(self, find_table: Callable[[str], Table | None]) -> None:
        self.columns: dict[str, set[str]] = defaultdict(set)  # by table; both in lower case
        self.by_triggers: dict[str, set[str]] = defaultdict(set)
        self.names: set[str] = set()  # whatever is computed from a column or alias of such a name is volatile too
        self._find_table = find_table

    def learn(self, sql: str, triggers: list[str]) -> None:
        trees = [_parse(text) for text in (sql, *triggers)]
        known = -1
        while known < len(self.names):
            known = len(self.names)
            for index, tree in enumerate(trees):
                self._learn_aliases(tree)
                for table, column, expression in self._assignments(tree):
                    is_unsteady = expression is None or self._is_unsteady(expression)
                    if is_unsteady:
                        self.columns[table].add(column)
                        self.names.update([column] if expression else [])
                    if index and expression and (is_unsteady or _counts_updates(tree, table, column, expression)):
                        self.by_triggers[table].add(column)

    def _is_unsteady(self, tree: Tree) -> bool:
        tree = list(takewhile(lambda node: node != "where", tree))  # that picks rows, and feeds no value
        for node, following in zip(tree, [*tree[1:], ""], strict=False):
            if isinstance(node, list):
                found = self._is_unsteady(node)
            elif isinstance(following, list):
                found = _reads_the_clock(node, following) or bool(_UNSTEADY_CALL.fullmatch(node))
            else:
                found = bool(_UNSTEADY_WORD.fullmatch(node)) or (node[0] != "'" and unquote(node) in self.names)
            if found:
                return True
        return False

    def _learn_aliases(self, tree: Tree) -> None:
        for index, node in enumerate(tree):
            if isinstance(node, list):
                self._learn_aliases(node)
            elif node == "select":
                for *expression, alias in filter(None, _items(tree[index + 1 :])):
                    if isinstance(alias, str) and unquote(alias).isidentifier() and self._is_unsteady(expression):
                        self.names.add(unquote(alias))

    def _assignments(self, tree: Tree) -> Iterator[tuple[str, str, Tree | None]]:
        """(table, column, expression). None stands for the next free id."""
        table: Table | None = None
        columns: list[str] = []
        for index, node in enumerate(tree):
            if node not in ("into", "update", "table", "set", "values", "select", ";"):
                continue
            rest = tree[index + 1 :]
            if node in ("into", "update", "table") and rest[:1] != ["set"]:
                table, columns = self._target(rest)
                columns = columns if node != "update" else []
                if table and node == "into":
                    yield from _omitted(table, columns)
            elif node == ";" or not table:
                table = None
            elif node == "set":
                for target, *expression in filter(None, _items(rest)):
                    yield from ((table.name.lower(), name, expression) for name in _names(target))
            else:
                rows = [rest] if node == "select" else [item[0] for item in _items(rest) if item]
                for row in (_selected(row) for row in rows if isinstance(row, list)):
                    for position, name in enumerate(columns):
                        source = _source(row, columns, position)
                        is_next_id = source == ["null"] and name == _id_column(table)
                        yield table.name.lower(), name, None if is_next_id else source

    def _target(self, words: Tree) -> tuple[Table | None, list[str]]:
        words = words[2:] if words[:1] == ["or"] else words[3:] if words[:2] == ["if", "not"] else words
        words = words[2:] if words[1:2] == ["."] else words
        table = self._find_table(unquote(words[0])) if words and isinstance(words[0], str) else None
        words = words[3:] if words[1:2] == ["as"] and words[2:3] not in (["select"], ["with"]) else words[1:]
        if not table or words[:1] == ["default"]:
            return table, []
        every = [column.name.lower() for column in table.columns if not column.generated]
        return table, _names(words[0]) if words and isinstance(words[0], list) else every


def _id_column(table: Table) -> str | None:
    return table.id_column and table.id_column.lower()


def _omitted(table: Table, given: list[str]) -> Iterator[tuple[str, str, Tree | None]]:
    for column in table.columns:
        if (name := column.name.lower()) not in given:
            yield table.name.lower(), name, None if name == _id_column(table) else _parse(column.default or "")
