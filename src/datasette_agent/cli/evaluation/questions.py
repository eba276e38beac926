"""Read a file of questions, each with its right SQL."""

import json
from collections import Counter
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import click

from ...common import encodable, plural
from ...runtime.agent import LONGEST_MESSAGE

LARGEST_FILE = 20_000_000
MOST_PROBLEMS = 10
EXAMPLE = '{"question": "How many orders are there?", "sql": "select count(*) from orders"}'


@dataclass(frozen=True)
class Question:
    line: int
    text: str
    sql: str
    database: str | None
    repeat: int  # how often the same words came earlier in the file


def refuse(path: Path, problems: dict[int, str]) -> click.ClickException:
    """`problems` are by line."""
    lines = [f"{path}, line {line}: {problem}" for line, problem in list(problems.items())[:MOST_PROBLEMS]]
    rest = [f"… and {plural(len(problems) - len(lines), 'more line')}."] * (len(problems) > len(lines))
    return click.ClickException("\n".join(lines + rest))


def read_questions(path: Path) -> list[Question]:
    questions, problems, asked = [], {}, Counter[str]()
    for number, line in enumerate(_text_of(path).split("\n"), 1):  # splitlines() would also split inside JSON text
        if line.strip():
            try:
                text, sql, database = _fields(line)
            except ValueError as error:
                problems[number] = str(error)
            else:
                questions.append(Question(number, text, sql, database, asked[text]))
                asked[text] += 1
    if problems and questions:
        raise refuse(path, problems)
    if not questions:
        first = "".join(f" Line {line}: {problem}" for line, problem in list(problems.items())[:1])
        raise click.ClickException(f"{path} has no questions.{first}\nWrite each on one line, like {EXAMPLE}")
    return questions


def _text_of(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise click.ClickException(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise click.ClickException(
            f"{path} is not UTF-8 text. Give the questions first, saved as UTF-8, and then the databases."
        ) from None
    if len(text) > LARGEST_FILE:
        raise click.ClickException(f"{path} is longer than the limit of {LARGEST_FILE:,} characters.")
    return text


def _fields(line: str) -> tuple[str, str, str | None]:
    """Other keys are the team's own notes, unless they look like a slip."""
    try:
        fields = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"This is not JSON ({error.msg.removesuffix(' at')} at column {error.colno}).") from None
    except RecursionError:
        fields = None
    if not isinstance(fields, dict):
        raise ValueError("This is not a JSON object.")
    for key in ("question", "sql"):
        if key not in fields:
            raise ValueError(f'There is no "{key}". The keys are: {", ".join(map(json.dumps, fields)) or "none"}.')
        if not isinstance(fields[key], str) or not fields[key].strip():
            raise ValueError(f'"{key}" must be text, and not empty.')
    if "database" not in fields and (slips := get_close_matches("database", fields, 1, 0.8)):
        raise ValueError(f'There is a key {json.dumps(slips[0])}. Did you mean "database"?')
    if not isinstance(database := fields.get("database"), str | None):
        raise ValueError('"database" must be the name of a database.')
    if len(fields["question"]) > LONGEST_MESSAGE:
        raise ValueError(f"The question is longer than the limit of {LONGEST_MESSAGE:,} characters.")
    return encodable(fields["question"].strip()), encodable(fields["sql"]), database or None
