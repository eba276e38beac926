"""Check the questions, ask them, and report."""

import asyncio
import json
import logging
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click

from ...common import Json, plural
from ...data.access import queryable
from ...data.catalog import catalog_of
from ...data.errors import DataError
from ...runtime.events import Caller
from ...runtime.failures import Failure
from ...runtime.models import NO_MODEL, models_of
from ..chat import INTERRUPTED
from ..model_choice import ModelChoice, missing_plugin_hint
from ..site import running
from .attempts import ask
from .display import say, show_report, showing_progress
from .grading import Grade, Grader
from .isolation import isolated_site
from .journal import Journal, setup_of
from .questions import Question, read_questions, refuse
from .scores import Scores

DEMO = Path(__file__).parents[2] / "demo"
AT_ONCE = 4
CATALOG_SECONDS = 120
MOST_FAILURES_IN_A_ROW = 5


@dataclass(frozen=True)
class _Options:
    root: bool
    concurrency: int | None
    limit: int | None
    resume: bool
    extra_columns: bool
    fail_under: float | None
    as_json: bool


def run(datasette_serve: click.Command, options: Json) -> None:
    choice = ModelChoice.take_from(options)
    own = _Options(*(options.pop(field.name) for field in fields(_Options)))
    first, *files = options["files"] or [DEMO / "chinook-questions.jsonl"]
    questions = read_questions(path := Path(first))[: own.limit]
    if not files and not options["immutable"]:
        say("No database was given, so this uses the sample, Chinook.")
        options["immutable"] = (str(DEMO / "chinook.db"),)
    logging.getLogger("datasette_agent").setLevel(logging.ERROR)  # a tool's error is shown as its result
    with isolated_site(datasette_serve, options | {"files": tuple(files)}) as datasette:
        datasette.root_enabled = own.root
        choice.start_server(datasette)
        evaluation = _Evaluation(datasette, choice, own, path, questions)
        try:
            scores = asyncio.run(evaluation.run())
        except KeyboardInterrupt:  # before the first question
            raise SystemExit(INTERRUPTED) from None
    if own.as_json:
        click.echo(json.dumps(scores.as_json()))
    else:
        show_report(scores)
    _conclude(scores, own.fail_under, evaluation.was_interrupted)


def _conclude(scores: Scores, fail_under: float | None, was_interrupted: bool) -> None:
    if open_questions := scores.unasked + scores.count("error"):
        say(f"Run this again with --resume to ask the {plural(open_questions, 'question')} without a result.")
    if was_interrupted:
        raise SystemExit(INTERRUPTED)
    if fail_under is None:
        raise SystemExit(int(open_questions > 0))
    if round(scores.accuracy - fail_under, 9) < 0:
        raise click.ClickException(f"The accuracy, {scores.accuracy:.1%}, is under {fail_under * 100:g}%.")


class _Evaluation:
    def __init__(
        self, datasette: Any, choice: ModelChoice, options: _Options, path: Path, questions: list[Question]
    ) -> None:
        self.was_interrupted = False
        self._datasette, self._choice, self._options = datasette, choice, options
        self._path, self._questions = path, questions
        self._actor = {"id": "root" if options.root else "cli"}
        self._grader = Grader(datasette, self._actor, options.extra_columns)
        self._grades: list[Grade] = []
        self._failures_in_a_row = 0

    async def run(self) -> Scores:
        async with running(self._datasette):
            await self._check_questions()
            if not (model := await self._choice.settle(self._datasette, self._actor)):
                raise click.ClickException(await self._why_no_model())
            caller = Caller(self._actor, model, can_answer=False, has_browser=False)
            source = [str(self._path.resolve()), self._choice.local, self._choice.model_url]
            journal = Journal([source, await setup_of(self._datasette, caller)], self._options.resume)
            waiting = await self._resume(journal)
            resumed, started = len(self._grades), time.monotonic()
            if waiting:
                await self._wait_for_catalog()
                say(f"Asking {model} {plural(len(waiting), 'question')}.")
                await self._ask_all(waiting, caller, journal)
            grades = sorted(self._grades, key=lambda grade: grade.question.line)
            return Scores(model, len(self._questions), grades, resumed, time.monotonic() - started)

    async def _why_no_model(self) -> str:
        try:
            await models_of(self._datasette).open(Caller(self._actor))
        except Failure as failure:
            if str(failure) != NO_MODEL:
                return str(failure)
        return f"No model is set up. Use --local (no key needed), --model-url URL or -m MODEL.{missing_plugin_hint()}"

    async def _check_questions(self) -> None:
        """Before any model call, so that a slip in the file costs nothing."""
        problems, has_several = {}, len(await queryable(self._datasette, self._actor)) > 1
        for question in self._questions:
            try:
                if not (await self._grader.right_rows(question)).rows:
                    say(f"Line {question.line}: the right SQL finds no rows, so any query that finds none will pass.")
            except DataError as error:
                is_elsewhere = has_several and not question.database and "available_tables" in error.details
                hint = ' A line without "database" uses the first.' * is_elsewhere
                problems[question.line] = f"The right SQL failed: {error}{hint}"
        if problems:
            raise refuse(self._path, problems)

    async def _resume(self, journal: Journal) -> list[Question]:
        """Grade the answers that are kept. Returns the other questions, with any that failed before at the end."""
        new, failed = [], []
        for question in self._questions:
            if not (attempt := journal.earlier(question)):
                new.append(question)
            elif attempt.has_failed:
                failed.append(question)
            else:
                self._grades.append(await self._grader.grade(question, attempt))
        if self._options.resume and not self._grades:
            say("There are no answers to keep from this model, these settings and these questions.")
        return new + failed

    async def _wait_for_catalog(self) -> None:
        """So that the first question is told as much as the last, as on a site that has been up for a while."""
        catalog, until = catalog_of(self._datasette), time.monotonic() + CATALOG_SECONDS
        databases = (await queryable(self._datasette, self._actor)).values()
        tables = [(seen.name, table.name) for seen in databases for table in seen.listed if table.kind == "table"]
        while not all(catalog.facts(*table) for table in tables):
            if time.monotonic() > until:
                return say(f"Some tables' values were not read in {CATALOG_SECONDS} s. The model is not told of those.")
            await asyncio.gather(asyncio.to_thread(catalog.work), asyncio.sleep(0.05))
        return None

    async def _ask_all(self, questions: list[Question], caller: Caller, journal: Journal) -> None:
        """Ctrl-C ends it at once, and leaves the grades so far."""
        waiting, loop = iter(questions), asyncio.get_running_loop()

        async def work(show: Callable[[Grade], None]) -> None:
            while self._failures_in_a_row < MOST_FAILURES_IN_A_ROW and (question := next(waiting, None)):
                attempt = await ask(self._datasette, caller, question.text)
                journal.keep(question, attempt)
                is_down = attempt.has_failed and not attempt.usage.calls
                self._failures_in_a_row = self._failures_in_a_row + 1 if is_down else 0
                self._grades.append(grade := await self._grader.grade(question, attempt))
                show(grade)

        with showing_progress(len(self._questions), self._grades) as show:
            at_once = self._options.concurrency or (1 if self._choice.local else AT_ONCE)
            workers = asyncio.gather(*(work(show) for _ in range(at_once)))
            before = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(workers.cancel))
            try:
                await workers
            except asyncio.CancelledError:
                self.was_interrupted = True
            finally:
                signal.signal(signal.SIGINT, before)
        if not self.was_interrupted and next(waiting, None):
            say(f"Stopped, because the model failed {MOST_FAILURES_IN_A_ROW} times in a row.")
