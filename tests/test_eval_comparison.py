import random

import pytest

from datasette_agent.cli.evaluation.attempts import Attempt, Step
from datasette_agent.cli.evaluation.grading import Grader
from datasette_agent.cli.evaluation.questions import Question
from datasette_agent.runtime.usage import Usage

SCORES = """
create table t (name text collate nocase, score integer, team text);
insert into t values ('a', 9, 'x'), ('b', 7, 'y'), ('c', 7, 'x'), ('d', 7, 'y'), ('e', 1, 'x'), ('f', null, 'y');
create table sums (name, total);
insert into sums values ('c', 0.1 + 0.2), ('a', 0.3), ('b', 0.3), ('d', 0.2);
create view many as with recursive n(i) as (select 1 union all select i + 1 from n where i < 3000) select i from n;
"""
ORDER, VALUES = "another order", "values differ"


def names(letters):
    return "values " + ", ".join(f"('{letter}')" for letter in letters)


CASES = [
    ("select name, score from t", "select score as s, name as n from t order by name desc", None),
    ("values (1, 2), (2, 1), (3, 3)", "values (1, 1), (2, 2), (3, 3)", VALUES),
    ("values (1, 2, 'a'), (2, 1, 'b')", "values (2, 1, 'a'), (1, 2, 'b')", None),
    ("select team from t", "select distinct team from t", "2 rows, not 6"),
    (names("aab"), names("abb"), VALUES),
    ("select i from many", "select iif(i = 2999, 0, i) from many", VALUES),
    ("select i from many", "select 3001 - i from many", None),
    ("select hex(zeroblob(9000)) || 'a'", "select hex(zeroblob(9000)) || 'b'", VALUES),
    ("select x'01'", "select x'02'", VALUES),
    ("select 1, 0.3, 0, 9e999", "select 1.0, 0.1 + 0.2, 0.1 + 0.2 - 0.3, 9e999", None),
    ("select 0.125", "select 0.12499999999999997", None),
    ("select 5.65", "select 5.6519", VALUES),
    ("select 9007199254740993", "select 9007199254740992", VALUES),
    ("select 10000000.01", "select 10000000.02", VALUES),
    ("select 1", "select '1'", VALUES),
    ("select null", "select 0", VALUES),
    ("select 'a'", "select 'A'", VALUES),
    ("select name, score from t", "select name from t", "1 column, not 2"),
    ("select name from t", "select * from t", "2 more columns"),
    ("select 1 where 0", "select 1, 2 where 0", None),
    ("select name from t order by name; -- done", names("fedcba"), ORDER),
    ("select name from t ORDER /* ! */ BY 1 -- x\n limit 2", names("ba"), ORDER),
    ("select 'a' union select 'b' order by 1", names("ba"), ORDER),
    ("select * from (select name from t order by name)", names("fedcba"), None),
    ("with s as (select name from t order by name) select * from s", names("fedcba"), None),
    ("select rank() over (order by name) from t", "values (6), (5), (4), (3), (2), (1)", None),
    ("select name from t where name != 'order by' -- order by", names("fedcba"), None),
    ("select name from t order by score desc", names("adbcef"), None),
    ("select name from t order by score desc", names("badcef"), ORDER),
    ("select name from t order by score desc, name", names("adbcef"), ORDER),
    ("select name from t order by score desc limit 2", names("ad"), None),
    ("select name from t order by score desc limit (select 2)", names("ac"), None),
    ("select name from t order by score desc limit 2", names("ae"), VALUES),
    ("select name from t order by score desc limit 3", names("add"), VALUES),
    ("select name from t order by score desc limit 1 offset 2", names("b"), None),
    ("select name from t order by score desc limit 3, 2", names("be"), None),
    ("select name from t order by score desc limit 1 offset 2 + 2", names("e"), None),
    ("select name from t order by score desc limit 1 offset 2 + 2", names("b"), VALUES),
    ("select * from sums order by total desc", "select * from sums order by round(total, 2) desc, name", None),
    ("select * from sums order by total desc", "select * from sums order by total", ORDER),
    ("select 1", "select a.i from many a, many b", "past the limit of 100,000 rows"),
]


async def reason(site, right, given, allow_extra_columns=False):
    attempt = Attempt("answered", "", "", [Step("sql_query", {"database": "data", "sql": given}, None)], Usage(), 0)
    grader = Grader(site.datasette, {"id": "ana"}, allow_extra_columns)
    grade = await grader.grade(Question(1, "?", right, None, 0), attempt)
    assert grade.status == ("missed" if grade.reason else "passed"), grade.reason
    return grade.reason


async def test_what_counts_as_the_right_rows(make_site):
    site = await make_site(SCORES)
    for right, given, expected in CASES:
        found = await reason(site, right, given)
        assert (expected in (found or "")) if expected else found is None, (right, given, found)


async def test_extra_columns_are_accepted_on_request(make_site):
    site = await make_site(SCORES)
    assert await reason(site, "select team, name from t", "select * from t", True) is None
    assert VALUES in await reason(site, "select name, name from t", "select * from t", True)


@pytest.mark.parametrize("seed", range(3))
async def test_an_order_passes_just_when_some_way_of_breaking_ties_gives_it(make_site, seed):
    chance = random.Random(seed)
    rows = [(chance.randrange(3), chance.choice("abcd"), chance.randrange(2)) for _ in range(8)]
    site = await make_site(f"create table t (k, a, b); insert into t values {', '.join(map(str, rows))}")
    keys, verdicts = sorted(row[0] for row in rows), set()
    for _ in range(40):
        offset, count = chance.randrange(4), chance.randint(1, 4)
        shuffled = sorted(rows, key=lambda row: row[0] + chance.random() * 2)[offset : offset + count]
        left = list(rows)  # each row must be one that has the key of its position
        for key, row in zip(keys[offset:], shuffled, strict=False):
            if (key, *row[1:]) in left:
                left.remove((key, *row[1:]))
        right = f"select a, b from t order by k limit {count} offset {offset}"
        found = await reason(site, right, "values " + ", ".join(str((b, a)) for _, a, b in shuffled))
        assert (found is None) == (len(left) == len(rows) - count), (rows, right, shuffled)
        verdicts.add(found is None)
    assert verdicts == {True, False}
