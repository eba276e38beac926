"""The options of the commands for a site on several machines."""

import click


def add_state_commands(agent: click.Group, datasette_serve: click.Command, site_options: list[click.Parameter]) -> None:
    pass
