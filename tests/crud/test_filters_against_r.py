"""Model-written filters, with the rows that R picked. data/ask_r.R says how to add to them."""

import pytest
from crud_support import EVENTS, PEOPLE, Tools, cases


def accepted(case):
    """dbplyr's rows count where dplyr fails, surprises its own users or depends on the locale."""
    if case["dplyr"] is None or case.get("kind") in ("dplyr_trap", "collation"):
        return [case["dplyr"], case.get("dbplyr")]
    return [case["dplyr"]]


@pytest.mark.parametrize(
    ("name", "most_refused"),
    [("cases", {"sqlite": 10, "postgresql": 10}), ("edge_cases", {"sqlite": 8, "postgresql": 15})],
)
def test_a_filter_picks_rs_rows_or_is_refused(make_engine, name, most_refused):
    engine = make_engine(PEOPLE + EVENTS)
    tools = Tools(engine)
    answers = [(case, tools.ids(case["filter"], case.get("table", "people"))) for case in cases(name)]
    refused = {case["filter"]: answer for case, answer in answers if isinstance(answer, str)}
    wrong = [case["filter"] for case, answer in answers if isinstance(answer, list) and answer not in accepted(case)]
    assert wrong == []
    assert len(refused) <= most_refused[engine.dialect.name], refused


def test_filters_that_must_be_refused_delete_nothing(make_engine):
    """The reasons in this file are model-labelled."""
    tools = Tools(make_engine(PEOPLE))
    assert [case for case in cases("refuse") if "error" not in tools.delete("people", case["filter"])] == []
    assert tools.read("people")["total"] == 40
