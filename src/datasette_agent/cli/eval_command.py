"""The options of `datasette agent eval`."""

import click


def add_eval(agent: click.Group, datasette_serve: click.Command, site_options: list[click.Parameter]) -> None:
    pass
