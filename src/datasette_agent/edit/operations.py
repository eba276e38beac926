"""The edits themselves: pure functions from text to text."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..common import plural
from .errors import EditApplyError, EditError
from .matching import only_match
from .text import count_lines, line_end_near, offset_after, require_text, shared_ends, with_lf

LARGEST_BATCH = 1_000
BYTE_ORDER_MARK = "\ufeff"


def str_replace(content: str, old_str: str, new_str: str) -> str:
    """Replace the only match. LF and CRLF match each other, and new text takes the line ends of its place."""
    old, new = with_lf(require_text("old_str", old_str)), with_lf(require_text("new_str", new_str))
    if not old:
        if content:
            raise EditError("old_str is empty. Give the unique text to replace, or use insert to add lines.")
        return new_str
    if old.endswith("\r") or "\n" not in content:  # half a line end, or none to follow: take both as they are
        start = only_match(content, old_str)
        return content[:start] + new_str + content[start + len(old_str) :]
    plain = with_lf(content)
    found = only_match(plain, old)
    head, tail = shared_ends(old, new)
    start, end = (_offset_in(content, plain, offset) for offset in (found + head, found + len(old) - tail))
    replaced_ends, usual_end = iter(re.findall(r"\r?\n", content[start:end])), line_end_near(content, start) or "\n"
    changed = re.sub("\n", lambda _: next(replaced_ends, usual_end), new[head : len(new) - tail])
    return "".join((content[:start], changed, content[end:]))


def _offset_in(content: str, plain: str, offset: int) -> int:
    """The place in `content` that is at `offset` in its LF form, `plain`."""
    if len(content) == len(plain):
        return offset
    column = offset - plain.rfind("\n", 0, offset) - 1
    return offset_after(content, plain.count("\n", 0, offset)) + column


def insert(content: str, insert_line: int, insert_text: str | None = None, *, new_str: str | None = None) -> str:
    """Add whole lines after `insert_line`; 0 is the start. `new_str` is another name for `insert_text`."""
    if insert_text and new_str and insert_text != new_str:
        raise EditError("Give insert_text or new_str, not both.")
    if not (text := require_text("insert_text", insert_text if new_str is None else insert_text or new_str)):
        raise EditError("insert_text is empty. For a blank line, send one line break.")
    total = count_lines(content)
    if type(insert_line) is not int or not 0 <= insert_line <= total:
        raise EditError(
            f"insert_line {insert_line!r:.40} is out of range: the text has {plural(total, 'line')}, "
            f"so it must be a whole number from 0 to {total}."
        )
    offset = offset_after(content, insert_line) if insert_line else int(content.startswith(BYTE_ORDER_MARK))
    end = line_end_near(content, max(offset - 1, 0)) or line_end_near(text, 0) or "\n"
    lines = with_lf(text).removesuffix("\n").replace("\n", end) + end
    unterminated = insert_line > 0 and content[offset - 1] != "\n"
    return "".join((content[:offset], end if unterminated else "", lines, content[offset:]))


def apply_edit(content: str, edit: Mapping[str, Any]) -> str:
    if not isinstance(edit, Mapping):
        raise EditError("An edit must be an object with an operation and its arguments.")
    given: Any = edit.get
    match given("operation"):
        case "str_replace":
            return str_replace(content, given("old_str"), given("new_str"))
        case "insert":
            return insert(content, given("insert_line"), given("insert_text"), new_str=given("new_str"))
        case other:
            raise EditError(f"unknown operation {other!r:.40}: it must be str_replace or insert.")


def apply_edits(content: str, edits: Sequence[Mapping[str, Any]]) -> tuple[str, list[str]]:
    """Each edit sees the result of those before it. Returns the text, and a line for each edit."""
    if not isinstance(edits, list | tuple):
        raise EditError("edits must be a list of objects, each with an operation and its arguments.")
    if len(edits) > LARGEST_BATCH:
        raise EditError(f"The batch has {len(edits):,} edits; the limit is {LARGEST_BATCH:,}.")
    applied: list[str] = []
    for index, edit in enumerate(edits):
        try:
            content = apply_edit(content, edit)
        except EditError as error:
            raise EditApplyError(str(error), applied, index) from None
        applied.append(f"{edit['operation']} #{index + 1}: OK")
    return content, applied
