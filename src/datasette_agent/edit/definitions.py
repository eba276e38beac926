"""What the model is told about each tool."""

from dataclasses import dataclass

from ..common import Json

TEXT = {"type": "string"}
LINE = {"type": "integer", "description": "The line to insert after; 0 is the start"}
RANGE = {
    "anyOf": [TEXT, {"type": "array", "items": {"type": "integer"}}],
    "description": 'First and last line, such as "1,30"; -1 is the end',
}
VERSION = {"anyOf": [TEXT, {"type": "integer"}]}
VIEWED = {**VERSION, "description": "The version of the view that your line numbers come from"}
EDIT = {
    "type": "object",
    "properties": {
        "operation": {"type": "string", "enum": ["str_replace", "insert"]},
        "old_str": TEXT,
        "new_str": TEXT,
        "insert_line": LINE,
        "insert_text": TEXT,
    },
    "required": ["operation"],
}


@dataclass(frozen=True)
class Definition:
    description: str
    required: Json
    optional: Json
    takes_id: bool = True
    only_reads: bool = False

    def schema(self, id_field: str) -> Json:
        required = ({id_field: TEXT} if self.takes_id else {}) | self.required
        return {"type": "object", "properties": required | self.optional, "required": list(required)}


DEFINITIONS = {
    "view": Definition("Show a text with line numbers.", {}, {"view_range": RANGE}, only_reads=True),
    "str_replace": Definition(
        "Replace old_str, which must match exactly one place, white space included. Leave out line numbers.",
        {"old_str": TEXT, "new_str": TEXT},
        {},
    ),
    "insert": Definition(
        "Insert insert_text as whole lines after a line.",
        {"insert_line": LINE},
        {"insert_text": TEXT, "new_str": {**TEXT, "description": "Same as insert_text"}, "version": VIEWED},
    ),
    "edit": Definition(
        "Make several edits in order, each on the result of the last. If one fails, none is saved.",
        {"edits": {"type": "array", "items": EDIT}},
        {"version": VIEWED},
    ),
    "render": Definition("Display the text to the user.", {}, {}, only_reads=True),
    "create": Definition(
        "Create a new text.",
        {"content": TEXT},
        {"name": {**TEXT, "description": "Its id; leave out to have one made"}},
        takes_id=False,
    ),
    "list": Definition(
        "List the ids of the texts.",
        {},
        {"after": {**TEXT, "description": "The last id of the page before"}},
        takes_id=False,
        only_reads=True,
    ),
    "undo_edit": Definition(
        "Undo the latest edit. Call again to go further back.",
        {},
        {"version": {**VERSION, "description": "The version that you mean to undo"}},
    ),
}
