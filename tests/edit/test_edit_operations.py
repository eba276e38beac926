import json
import random
import re

import pytest

from datasette_agent.edit import EditApplyError, EditError, apply_edits, insert, str_replace, view_lines


@pytest.mark.parametrize(
    ("content", "old", "new", "expected"),
    [
        ("a\r\nb\r\n", "a\nb", "c\nd", "c\r\nd\r\n"),
        ("a\nb\n", "a\r\nb", "c\r\nd", "c\nd\n"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a\r\nb\r\n", "\nb", "", "a\r\n"),
        ("a\r\nb\nc\r\nd\n", "a\nb\nc", "A\nB\nC", "A\r\nB\nC\r\nd\n"),
        ("a\r\nb\nc\r\n", "a\nb\nc\n", "b\nc\n", "b\nc\r\n"),
        ("a\r\nb\n", "a\r", "c", "c\nb\n"),
        ("one line", "one ", "one\r\n", "one\r\nline"),
        ("\ufeff\tx \u2028e\u0301\0\n", "x", r"\1", "\ufeff\t\\1 \u2028e\u0301\0\n"),
        ("", "", "first", "first"),
    ],
)
def test_replacing_keeps_every_other_byte(content, old, new, expected):
    assert str_replace(content, old, new) == expected


def test_replacing_agrees_with_a_plain_search_whatever_the_line_ends():
    chance, replaced = random.Random(1), 0
    for _ in range(5_000):
        plain, old, new = ("".join(chance.choices("ab \n", k=chance.randint(1, most))) for most in (14, 4, 4))
        plain, end = plain + "\n", chance.choice(["\n", "\r\n"])
        content = plain.replace("\n", end)
        matches = sum(plain.startswith(old, start) for start in range(len(plain)))
        if matches == 1:
            replaced += 1
            assert str_replace(content, old, new) == plain.replace(old, new).replace("\n", end)
        else:
            with pytest.raises(EditError, match=f"appears {matches} times" if matches else "not found"):
                str_replace(content, old, new)
    assert replaced > 500


def test_several_matches_are_reported_with_their_lines():
    with pytest.raises(EditError, match=r"appears 3 times, at lines 1, 3, 4\. It must be unique"):
        str_replace("x\ny\nx\r\nx", "x", "z")


def test_counting_stops_on_a_flood_of_matches():
    with pytest.raises(EditError, match="appears 20 times or more"):
        str_replace("a" * 1_000_000, "a" * 500_000, "b")


@pytest.mark.parametrize("old", ["    return total * 2", "def double(total):\n  return total*2", "retrun total*2"])
def test_a_near_miss_is_shown_with_its_lines(old):
    content = "import os\n" * 500 + "def double(total):\n\treturn total*2 \n" + "pass\n" * 500
    with pytest.raises(EditError, match="not found") as refusal:
        str_replace(content, old, "")
    assert "502:\t\treturn total*2 " in str(refusal.value).split("\n")


def test_a_near_miss_in_a_long_line_shows_the_place():
    with pytest.raises(EditError, match='<circle r="40" fill="red"/>') as refusal:
        str_replace("<g/>" * 9_000 + '<circle r="40" fill="red"/>' + "<g/>" * 9_000, "<circle r='40' fill='red'/>", "")
    assert len(str(refusal.value)) < 500


def test_unrelated_text_is_no_near_miss():
    with pytest.raises(EditError, match="View the text"):
        str_replace("select the rows\n", "the quick brown fox jumps", "")


@pytest.mark.parametrize(
    ("content", "line", "text", "expected"),
    [
        ("fig\nplum", 2, "pear\n", "fig\nplum\npear\n"),
        ("fig\nplum\n", 2, "pear\n", "fig\nplum\npear\n"),
        ("a\nc", 1, "b", "a\nb\nc"),
        ("a\r\nb", 2, "c\nd", "a\r\nb\r\nc\r\nd\r\n"),
        ("a\f\v\x85\u2028\rb\nc\n", 1, "x", "a\f\v\x85\u2028\rb\nx\nc\n"),
        ("\ufeffa\n", 0, "x", "\ufeffx\na\n"),
        ("a\n", 1, "\n", "a\n\n"),
        ("", 0, "a", "a\n"),
    ],
)
def test_insert_adds_whole_lines(content, line, text, expected):
    assert insert(content, line, text) == insert(content, line, new_str=text) == expected


@pytest.mark.parametrize("content", ["fig\nplum", "fig\nplum\n"])
@pytest.mark.parametrize("line", [3, -1, "two", 1.5, True, None])
def test_insert_refuses_a_line_that_does_not_exist(content, line):
    with pytest.raises(EditError, match="from 0 to 2"):
        insert(content, line, "pear\n")


@pytest.mark.parametrize("view_range", ["2,3", " 2, 3 ", "[2, 3]", [2, 3], (2, -1), "2,99"])
def test_view_ranges(view_range):
    assert view_lines("a\nb\fB  \r\nc\n", view_range) == "2:\tb\fB\n3:\tc"


@pytest.mark.parametrize("view_range", ["2", "a,b", "0,2", "3,2", "4,9", "1,-2", [1], [1, None], 5, "1," + "9" * 5_000])
def test_a_bad_range_is_explained(view_range):
    with pytest.raises(EditError, match="view_range"):
        view_lines("a\nb\nc\n", view_range)


def test_following_the_notes_shows_everything_once():
    lines = [f'row "{n}"' for n in range(2_000)] + ['<a b="c"/>' * 3_000, "", "end"]
    seen, view_range, pages = {}, "", 0
    while view_range is not None:
        page, pages = view_lines("\n".join(lines), view_range), pages + 1
        assert len(json.dumps(page)) < 8_200
        for number, text in re.findall(r"^(\d+):\t(.*)$", page, re.MULTILINE):
            seen[number] = seen.get(number, "") + text
        note = re.search(r'view_range "(.*)"\.\]$', page)
        view_range = note and note[1]
    assert list(seen.values()) == lines
    assert 5 < pages < 15
    assert view_lines("\n".join(lines), limit=None).count("\n") == len(lines) - 1


def test_a_batch_runs_in_order():
    edits = [
        {"operation": "insert", "insert_line": 1, "new_str": "b"},
        {"operation": "str_replace", "old_str": "b", "new_str": "c"},
    ]
    assert apply_edits("a\n", edits) == ("a\nc\n", ["insert #1: OK", "str_replace #2: OK"])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"operation": "delete"}, "unknown operation"),
        ({}, "unknown operation"),
        ("a", "must be an object"),
        ({"operation": "str_replace", "old_str": "a"}, "new_str is missing"),
        ({"operation": "str_replace", "old_str": 1, "new_str": ""}, "old_str must be a string"),
        ({"operation": "str_replace", "old_str": "", "new_str": "x"}, "old_str is empty"),
        ({"operation": "insert", "insert_line": 0}, "insert_text is missing"),
        ({"operation": "insert", "insert_line": 0, "insert_text": ""}, "insert_text is empty"),
        ({"operation": "insert", "insert_line": 0, "insert_text": "x", "new_str": "y"}, "not both"),
    ],
)
def test_a_failed_batch_names_the_edit_and_the_cause(edit, message):
    with pytest.raises(EditApplyError, match=message) as failure:
        apply_edits("a\n", [{"operation": "insert", "insert_line": 0, "insert_text": "x"}, edit])
    assert (failure.value.index, failure.value.applied) == (1, ["insert #1: OK"])


def test_a_batch_has_a_limit():
    with pytest.raises(EditError, match="limit is 1,000"):
        apply_edits("", [{}] * 1_001)
