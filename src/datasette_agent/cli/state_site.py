"""What the commands need to know of a site's `state_url`."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from datasette.utils import BadMetadataError, StartupError, parse_metadata

from ..common import PLUGIN, Json
from ..storage import storage_of

if TYPE_CHECKING:
    from ..storage.postgres import PostgresStorage

SETTING = f"plugins.{PLUGIN}.state_url"


def postgres_of(datasette: Any, who: str) -> PostgresStorage:
    try:
        storage: Any = storage_of(datasette)
    except StartupError as error:
        raise click.ClickException(str(error)) from None
    if not storage.shared:
        raise click.ClickException(f"{who} needs the setting {SETTING}, a postgresql:// address. Pass --config.")
    postgres: PostgresStorage = storage
    return postgres


def has_state_url(options: Json) -> bool:
    """Before the site is built, since that decides which internal database it is built on."""
    texts = [
        config.read_text()
        for folder in map(Path, options["files"])
        if folder.is_dir()
        for config in folder.glob("*.*")
        if config.stem in ("datasette", "metadata") and config.suffix in (".json", ".yaml", ".yml")
    ]
    for name in ("config", "metadata"):
        if options[name]:
            texts.append(options[name].read())
            options[name] = io.StringIO(texts[-1])
    return any(map(_sets_it, texts)) or any("state_url" in f"{key} {value}" for key, value in options["settings"])


def _sets_it(text: str) -> bool:
    try:
        return bool(parse_metadata(text)["plugins"][PLUGIN]["state_url"])
    except BadMetadataError, KeyError, TypeError:  # building the site says what is wrong
        return False
