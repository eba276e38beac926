"""The options of `datasette agent eval`."""

from typing import Any

import click

from . import model_options


def _share(_context: click.Context, _option: click.Parameter, given: str | None) -> float | None:
    if given is None:
        return None
    try:
        number = float(given.removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number <= 100:
        raise click.BadParameter("give an accuracy such as 80% or 0.8.")
    return number / 100 if number > 1 or given.endswith("%") else number


def add_eval(agent: click.Group, datasette_serve: click.Command, site_options: list[click.Parameter]) -> None:
    @agent.command("eval", short_help="Test a model and your instructions on your own questions")
    @click.argument("files", nargs=-1, metavar="[QUESTIONS.jsonl [FILES]...]")
    @model_options
    @click.option("--root", is_flag=True, help="Read as the root user, who may see everything")
    @click.option(
        "-j",
        "--concurrency",
        type=click.IntRange(1, 64),
        help="How many questions to ask at once (default: 4, or 1 with --local)",
    )
    @click.option("--limit", type=click.IntRange(1), metavar="N", help="Ask only the first N questions")
    @click.option("--resume", is_flag=True, help="Keep the last run's answers, and ask only what is missing")
    @click.option("--extra-columns", is_flag=True, help="Accept the right rows with more columns than were asked for")
    @click.option(
        "--fail-under", metavar="ACCURACY", callback=_share, help="Exit with status 1 below this, such as 80%"
    )
    @click.option("--json", "as_json", is_flag=True, help="Print the report as one JSON object")
    def evaluate(**options: Any) -> None:
        """Ask the agent each question, read-only, and compare the rows of its last query with the right rows.

        Each line of QUESTIONS.jsonl is {"question": "...", "sql": "..."}, with "database" if it is not the first.
        With no arguments, it asks 30 sample questions about a sample database.
        """
        from .evaluation.run import run

        run(datasette_serve, options)

    evaluate.params += site_options
