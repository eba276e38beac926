"""Random filters, against oracles small enough to read."""

import operator
import random
import re

import pytest
from crud_support import PEOPLE, Tools

from datasette_agent.crud.filters import FUNCTIONS

COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
FLOORED = {"%%": operator.mod, "%/%": operator.floordiv}


def unless_na(function, *values):
    return None if None in values else function(*values)


def number(rng):
    column = rng.choice(["id", "age", "balance", "score"])
    if rng.random() < 0.5:
        return column, operator.itemgetter(column)
    (symbol, function), other = rng.choice([*ARITHMETIC.items(), *FLOORED.items()]), rng.choice([-7, -2, 3, 2.5])
    return f"{column} {symbol} {other}", lambda row: unless_na(function, row[column], other)


def condition(rng, depth):
    if depth == 0:
        (text, value), listed = number(rng), rng.sample([None, -1, 0, 1, 2, 30], 3)
        if rng.random() < 0.3:
            return f"({text}) %in% c({str(listed)[1:-1].replace('None', 'NA')})", lambda row: value(row) in listed
        (symbol, compare), other = rng.choice(list(COMPARISONS.items())), rng.choice([0, 2, 30])
        return f"{text} {symbol} {other}", lambda row: unless_na(compare, value(row), other)
    (left_text, left), (right_text, right) = condition(rng, depth - 1), condition(rng, rng.randrange(depth))
    if rng.random() < 0.3:
        return f"!({left_text})", lambda row: unless_na(operator.not_, left(row))
    symbol, decisive = rng.choice([("&", False), ("|", True)])

    def joined(row):
        sides = (left(row), right(row))
        return decisive if decisive in sides else None if None in sides else not decisive

    return f"({left_text}) {symbol} ({right_text})", joined


def test_logic_and_arithmetic_follow_three_valued_logic(make_engine):
    tools, rng = Tools(make_engine(PEOPLE)), random.Random(1)
    rows = tools.read("people")["rows"]
    for _ in range(200):
        text, holds = condition(rng, rng.randrange(4))
        assert tools.ids(text) == [row["id"] for row in rows if holds(row)], text


def test_perl_patterns_match_as_in_pythons_re(make_engine):
    tools, rng = Tools(make_engine(PEOPLE)), random.Random(2)
    rows = tools.read("people")["rows"]
    atoms = ["a", "e", ".", r"\d", r"\w", r"\S", "[a-f]", "[^a-z]", "(a|1)", r"\.", " "]
    for _ in range(150):
        body = "".join(rng.choice(atoms) + rng.choice(["", "", "*", "+", "?", "{2}"]) for _ in range(rng.randint(1, 3)))
        pattern = rng.choice(["", "^", r"\b"]) + body + rng.choice(["", "$"])
        expected = [row["id"] for row in rows if row["note"] is not None and re.search(pattern, row["note"], re.A)]
        assert tools.ids(f'grepl(r"[{pattern}]", note, perl = TRUE)') == expected, pattern


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_any_call_gets_rows_or_an_error(make_engine):
    tools, rng = Tools(make_engine(PEOPLE)), random.Random(3)
    arguments = "age;name;score;joined;NA;NULL;-1;1e999;1e30;0.5;'a';'';TRUE;c();1:3;c('a', NA);age > 1;days(1);today()"
    arguments = [*arguments.split(";"), "fixed('a')", "age > 1 ~ 2", "NA_character_", "NaN", "n()"]
    for name, function in FUNCTIONS.items():
        for _ in range(8):
            chosen = rng.choices(arguments, k=rng.randint(min(1, len(function.parameters)), 3))
            call = f"{name}({', '.join(chosen)})" if name[0].isalpha() else f" {name} ".join(f"({c})" for c in chosen)
            assert tools.read("people", f"is.na({call})").keys() & {"rows", "error"}, call
