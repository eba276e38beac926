"""Write Markdown in which text from users and cells stays text."""

import json
import re
from collections.abc import Sequence, Set

_MARKUP = re.compile(r"[\\`*\[\]<|~&]|(?<![^\W_])_|_(?![^\W_])")


def plain(value: object) -> str:
    """Also safe inside a table, where a line break shows as a mark."""
    return " ↵ ".join(_MARKUP.sub(r"\\\g<0>", str(value)).splitlines())


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def fenced_json(value: object, language: str = "json") -> str:
    return fenced(json.dumps(value, indent=2, ensure_ascii=False), language)


def table(heads: list[str], rows: list[list[str]], right: Set[int] = frozenset()) -> str:
    """Its cells are Markdown already."""
    rule = ["--:" if index in right else "---" for index in range(len(heads))]
    return "\n".join(f"| {' | '.join(row)} |" for row in [heads, rule, *rows])


def result_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return table(list(map(plain, columns)), [[plain("NULL" if cell is None else cell) for cell in row] for row in rows])
