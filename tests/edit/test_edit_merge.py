import random

import pytest

from datasette_agent.edit import MergeConflict, merge


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        ("a\nb\n", "A\nb\n", "a\nB\n", "A\nB\n"),
        ("a\r\nb\r\nc", "x\r\na\r\nb\r\nc", "a\r\nb\r\nC", "x\r\na\r\nb\r\nC"),
        ("a\nb\nc\n", "A\nb\nc\n", "A\nb\nC\n", "A\nb\nC\n"),
        ("a\nb", "A\nb", "a\nb\nc", "A\nb\nc"),
        ("a", "a", "", ""),
    ],
)
def test_both_sides_are_kept(base, ours, theirs, expected):
    assert merge(base, ours, theirs) == merge(base, theirs, ours) == expected


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "line"),
    [
        ("a\nb\n", "a\nB\n", "a\nbb\n", 2),
        ("a\nb\nc\n", "a\nc\n", "a\nB\nc\n", 2),
        ("a\n", "a\nx\n", "a\ny\n", 2),
        ("a\nb\n", "a\nx\nb\n", "a\nx\nB\n", 2),
        ("a\nb\n", "a\nB", "a\nb\nc\n", 3),
        ("", "x", "y", 1),
    ],
)
def test_changes_to_one_place_conflict(base, ours, theirs, line):
    for one, other in ((ours, theirs), (theirs, ours)):
        with pytest.raises(MergeConflict) as conflict:
            merge(base, one, other)
        assert conflict.value.line == line


def test_separate_changes_merge_as_if_made_together():
    chance = random.Random(2)
    for _ in range(500):
        base, sides, expected = [], ([], []), []
        for block in range(8):
            kept, old = [f"kept {block}.{n}" for n in range(4)], [f"old {block}"] * chance.randint(0, 2)
            new, changers = [f"new {block}"] * chance.randint(0, 2), chance.choice([(), (0,), (1,), (0, 1)])
            base += old + kept
            expected += (new if changers else old) + kept
            for index, side in enumerate(sides):
                side += (new if index in changers else old) + kept
        assert merge(*("\n".join(lines) for lines in (base, *sides))) == "\n".join(expected)


def test_a_rewrite_too_large_to_compare_counts_as_one_change():
    base = ["top", *map(str, range(100_000)), "end"]
    ours = [f"{line}!" if index % 2 and line != "end" else line for index, line in enumerate(base)]
    text, rewritten = "\n".join(base), "\n".join(ours)
    assert merge(text, rewritten, text.replace("top", "TOP")) == rewritten.replace("top", "TOP")
    with pytest.raises(MergeConflict):
        merge(text, rewritten, text.replace("\n501\n", "\nchanged\n"))
