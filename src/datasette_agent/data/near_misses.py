"""When a query finds nothing, name the stored values that its text was probably meant to be."""

import difflib

from .access import Visible
from .catalog import Catalog
from .hints import tables_in
from .sqltext import literal, tokens, unquote

MOST_TEXTS = 8
MOST_OFFERS = 5


def near_misses(catalog: Catalog, seen: Visible, sql: str, parameters: list[object]) -> list[str]:
    """It blocks: use it in a thread."""
    used = tables_in(sql, seen)
    tables = {table.name for table in (seen.listed if any(table.kind == "view" for table in used) else used)}
    names = {column.name.casefold() for table in used for column in table.columns} | {t.casefold() for t in tables}
    words = [token[0] for token in tokens(sql)]
    texts = [unquote(w) for w in words if w[0] == "'" or (w[0] == '"' and unquote(w).casefold() not in names)]
    texts += [value for value in parameters if isinstance(value, str)]
    spelt = {unquote(word).casefold() for word in words}
    hints = []
    for text in [text for text in dict.fromkeys(texts) if any(map(str.isalpha, text))][:MOST_TEXTS]:
        matches = catalog.index.find(text, lambda database, table: database == seen.name and table in tables)
        longest = max((len(match.words) for match in matches), default=0)
        found = [(*match.place[1:], match.value) for match in matches if len(match.words) == longest]
        found = found or _misspelt(catalog, seen.name, tables, text)
        found = [item for item in found if item[1].casefold() in spelt] or found
        if found and not any(value == text and column.casefold() in spelt for _, column, value in found):
            offers = ", ".join(f"{table}.{column} has {literal(value)}" for table, column, value in found[:MOST_OFFERS])
            hints.append(f"For {literal(text)}: {offers}.")
    return hints


def _misspelt(catalog: Catalog, database: str, tables: set[str], text: str) -> list[tuple[str, str, str]]:
    known = {
        value.casefold(): (table, column, value)
        for table in sorted(tables)[:10]
        if (facts := catalog.facts(database, table))
        for column, held in facts.columns.items()
        for value in held.values
        if isinstance(value, str)
    }
    return [known[close] for close in difflib.get_close_matches(text.casefold()[:100], known, 3, 0.75)]
