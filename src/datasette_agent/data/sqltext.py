"""What can be told from the text of SQL, without running it."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from itertools import pairwise

from datasette.utils import reserved_words

_TOKEN = re.compile(
    r"""(?P<skip> [\s\ufeff]+ | --[^\n]* | /\*.*?(?:\*/|\Z) )
      | '(?:[^']|'')*+' | "(?:[^"]|"")*+" | `(?:[^`]|``)*+` | \[[^\]\[]*+\] | [\w$]+ | \|\| | .""",
    re.VERBOSE | re.DOTALL,
)
_NO_QUOTES = str.maketrans("", "", "\"'`[]")
_BEFORE_A_TABLE_TOO = {"if", "not", "exists", "or", "abort", "fail", "ignore", "replace", "rollback"}
_BEFORE_A_VALUE = {"=", "<", ">", "||", "like", "glob", "match", "regexp", "is", "then", "else", "between"}
_AFTER_ON = {"join", "where", "group", "order", "limit", "select", "conflict", "returning"}
# Punctuation alone, or a format, a pattern, a JSON path, a date or a date's modifier.
_NEVER_A_NAME = re.compile(r"[\W_]*|(?:%\S|\$[.\[]|\d{4}-\d\d-\d\d|[+-]\d).*", re.DOTALL)


def tokens(sql: str) -> list[re.Match[str]]:
    return [match for match in _TOKEN.finditer(sql) if not match["skip"]]


def plain_words(sql: str) -> list[str]:
    """The tokens, without quotes and in lower case."""
    return [unquote(token[0]).lower() for token in tokens(sql)]


def quote(name: str) -> str:
    """Backticks, because SQLite reads an unknown name in double quotes as text."""
    return "`" + name.replace("`", "``") + "`"


def as_written(name: str) -> str:
    """A name as a person would write it in SQL."""
    plain = name.isidentifier() and name.lower() not in reserved_words
    return name if plain else '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def unquote(token: str) -> str:
    if token[0] in "\"'`" and len(token) > 1:
        return token[1:-1].replace(token[0] * 2, token[0])
    return token[1:-1] if token[0] == "[" else token


def bare_statement(sql: str) -> str:
    """The SQL without the comments and semicolons around it, so that it can stand inside another query."""
    kept = [token for token in tokens(sql) if token[0] != ";"]
    return sql[kept[0].start() : kept[-1].end()] if kept else ""


def first_word(statement: str) -> str:
    return next((token[0].lower() for token in _TOKEN.finditer(statement) if not token["skip"]), "")


def parameter_names(sql: str) -> list[str]:
    return list(dict.fromkeys(name[0] for colon, name in pairwise(tokens(sql)) if colon[0] == ":"))


def parameters_used(sql: str, parameters: Mapping[str, object]) -> dict[str, object]:
    """Those that it names as :name, @name or $name."""
    words = [token[0] for token in tokens(sql)]
    named = {word for sign, word in pairwise(words) if sign in ":@"} | {word[1:] for word in words if word[0] == "$"}
    return {name: value for name, value in parameters.items() if name in named}


def with_literals(sql: str, values: Mapping[str, object]) -> str:
    """Write these parameters into the SQL, so that it means the same without them."""
    pieces, position, before, after_by = [], 0, "", False
    found = tokens(sql)
    for index, token in enumerate(found):
        word = token[0]
        if word in (":", "@"):
            continue
        has_sign = index > 0 and found[index - 1][0] in (":", "@")
        if (has_sign or word[0] == "$") and (name := word if has_sign else word[1:]) in values:
            start, text = found[index - has_sign].start(), _constant(values[name])
            if after_by and before in ("by", ",") and isinstance(values[name], int):
                text = f"({text} + 0)"  # ORDER BY and GROUP BY take a bare integer as a column's number
            gap = " " * bool(re.match(r"[\w']", sql[start - 1 : start]))
            pieces += [sql[position:start], gap, text]
            position = token.end()
        if word not in ("(", "+", "-"):
            before = word.lower()
            after_by |= before == "by"
    return "".join(pieces) + sql[position:]


def _bare_parameters(sql: str) -> Iterator[tuple[re.Match[str], re.Match[str]]]:
    found = tokens(sql)
    for index, (colon, name) in enumerate(pairwise(found)):
        if colon[0] == ":" and [token[0] for token in found[index + 2 : index + 4]] != ["+", "0"]:
            yield colon, name


def bare_parameters(sql: str) -> list[str]:
    """Those that are not made numbers, as in `:n + 0`."""
    return [name[0] for _, name in _bare_parameters(sql)]


def with_numeric_parameters(sql: str, values: Mapping[str, object]) -> str:
    """Make each :parameter whose value is a number mean the same when it is bound as text, as a form's field is.

    A CAST would not quite: it has an affinity, which changes how a column of text compares with it.
    """
    pieces, position = [], 0
    for colon, name in _bare_parameters(sql):
        if isinstance(value := values.get(name[0]), int | float):
            pieces += [sql[position : colon.start()], f"(:{name[0]} + {0.0 if isinstance(value, float) else 0})"]
            position = name.end()
    return "".join(pieces) + sql[position:]


def _constant(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "null"
    if isinstance(value, bytes):
        return f"x'{value.hex()}'"
    if not isinstance(value, int | float):
        return literal(str(value))
    text = repr(+value).replace("inf", "9e999")
    return f"({text})" if text[0] == "-" else text  # two minus signs would start a comment


def mentioned(sql: str, names: Iterable[str]) -> list[str]:
    """Every name that the SQL could refer to, and perhaps more: SQL has no way to use a name without spelling it."""
    text = sql.translate(_NO_QUOTES).casefold()
    return [name for name in names if name.translate(_NO_QUOTES).casefold() in text]


def table_names(sql: str) -> Iterator[str]:
    """The words that stand where a table would. Good for labels and hints, never for granting access."""
    words = [token[0] for token in tokens(sql) if token[0] != "(" and token[0].lower() not in _BEFORE_A_TABLE_TOO]
    in_from = False
    for index, word in enumerate(word.lower() for word in words[:-1]):
        in_from = word == "from" or (in_from and word not in ("where", "group", "order", "select", "limit", ")"))
        if word in ("from", "join", "into", "update", "table", "view") or (in_from and word == ","):
            qualified = words[index + 2 : index + 3] == ["."] and index + 3 < len(words)
            yield unquote(words[index + (3 if qualified else 1)])


def with_strict_names(sql: str, columns: Iterable[str] = ()) -> str:
    """Put in backticks each double-quoted word that is likely meant as a name, not a value.

    `select "Nmae"` then fails, where SQLite would return that word for every row. `Country = "Brazil"` still works,
    unless it is in an ON clause or the word is close to one of `columns` or to an earlier alias.
    """
    names = {letters(column) for column in columns}
    pieces, position, before = [], 0, ""
    value_expected = in_list = in_on = in_between = False
    for token in tokens(sql):
        word = token[0].lower()
        if before == "as":
            names.add(letters(word))
        if word[0] == '"' and len(word) > 1 and not _NEVER_A_NAME.fullmatch(text := unquote(token[0])):
            spellings = {letters(text), letters(text.rpartition(".")[2])} - {""}
            if in_on or not value_expected or any(get_close_matches(s, names, 1, 0.8) for s in spellings):
                pieces += [sql[position : token.start()], quote(text)]
                position = token.end()
        in_list = (word == "(" and before == "in") or (in_list and word not in (")", "select"))
        in_on = word == "on" or (in_on and word not in _AFTER_ON)
        value_expected, before = in_list or word in _BEFORE_A_VALUE or (in_between and word == "and"), word
        in_between = word == "between" or (in_between and word != "and")
    return "".join(pieces) + sql[position:]


def letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
