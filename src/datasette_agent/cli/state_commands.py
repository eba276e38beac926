"""The options of the commands for a site on several machines."""

from typing import Any

import click


def add_state_commands(agent: click.Group, datasette_serve: click.Command, site_options: list[click.Parameter]) -> None:
    from . import model_options

    @agent.command()
    @click.argument("files", nargs=-1)
    @model_options
    @click.option("--root", is_flag=True, help="Give the root user every permission, as `datasette agent serve` does")
    @click.option(
        "--grace",
        type=click.FloatRange(0, 3600),
        default=8,
        metavar="SECONDS",
        help="After SIGTERM, how long steps that are under way get to finish (default: 8)",
    )
    def worker(**options: Any) -> None:
        """Run the background agents of a site that has a state_url"""
        from .worker import run

        run(datasette_serve, options)

    @agent.command("copy-state")
    @click.argument("files", nargs=-1)
    def copy_state(**options: Any) -> None:
        """Copy the history of the site with these FILES from SQLite to its state_url"""
        from .copy_state import run

        run(datasette_serve, options)

    worker.params += site_options
    copy_state.params += site_options
