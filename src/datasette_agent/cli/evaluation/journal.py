"""Keep each answer as it comes, so that a run can be resumed."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click
from pydantic import TypeAdapter, ValidationError

from ...builtin.grounding import grounding_for
from ...builtin.prompt import INSTRUCTIONS
from ...common import PLUGIN
from ...internals.datasette import in_internal, query_rows
from ...runtime.events import Caller
from ...settings import settings_of
from ...storage import data_folder
from .attempts import Attempt
from .isolation import READING_TOOLS
from .questions import Question


@dataclass(frozen=True)
class _Record:
    question: str
    repeat: int
    attempt: Attempt


_RECORD = TypeAdapter(_Record)


async def setup_of(datasette: Any, caller: Caller) -> list[object]:
    """What shapes an answer, apart from the question and the rows."""
    grounding, stored = await grounding_for(datasette, caller.actor), await in_internal(datasette, query_rows)
    return [
        [version(PLUGIN), INSTRUCTIONS, [(tool.name, tool.description, tool.input_schema) for tool in READING_TOOLS]],
        [caller.actor, caller.model, datasette.plugin_config("datasette-llm")],
        settings_of(datasette).model_dump(exclude={"model_seconds"}),  # raising that is a reason to resume
        {name: [table.sql for table in seen.listed] for name, seen in grounding.databases.items()},
        {name: sorted(remarks.items) for name, remarks in grounding.remarks.items()},
        sorted((*key, str(row["title"]), str(row["description"]), row["sql"]) for key, row in stored.items()),
    ]


class Journal:
    """One file for each setup, so answers never cross from one to another, and comparing two loses neither."""

    def __init__(self, setup: list[object], resume: bool) -> None:
        digest = hashlib.sha256(json.dumps(setup, default=str).encode()).hexdigest()[:24]
        self._path: Path | None = data_folder() / "evals" / f"{digest}.jsonl"
        self._attempts: dict[tuple[str, int], Attempt] = {}
        self._mode = "a" if resume else "w"
        with suppress(OSError):
            for line in self._path.read_bytes().splitlines() if resume else ():
                with suppress(ValidationError):  # a line that a crash cut short
                    record = _RECORD.validate_json(line)
                    self._attempts[record.question, record.repeat] = record.attempt

    def earlier(self, question: Question) -> Attempt | None:
        return self._attempts.get((question.text, question.repeat))

    def keep(self, question: Question, attempt: Attempt) -> None:
        if not self._path:
            return
        line = json.dumps(_Record(question.text, question.repeat, attempt), default=vars)
        try:
            for folder in (data_folder(), self._path.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._path.open(self._mode, encoding="utf-8") as file:
                file.write(f"\n{line}")  # the break comes first, in case the line before was cut short
            self._mode = "a"
        except OSError as error:
            click.echo(f"This run cannot be resumed: {self._path} cannot be written ({error.strerror}).", err=True)
            self._path = None
