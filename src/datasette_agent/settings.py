"""The settings under `plugins.datasette-agent`; docs/settings.md explains each."""

import re
from typing import Any

from datasette.utils import StartupError
from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator

from .common import PLUGIN, did_you_mean, per_instance

ADDRESS_FORM = "write it as postgresql://user:password@host:5432/database, with any @ / or % in a name percent-encoded"


class ScopedSettings(BaseModel):
    """What a database or a table may set as well."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    instructions: str = Field("", max_length=20_000)


class CrudSettings(BaseModel):
    model_config = ScopedSettings.model_config

    tables: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    max_rows: int = Field(default=100, ge=1)


class Settings(ScopedSettings):
    max_steps: int = Field(30, ge=1)
    history_tokens: int = Field(50_000, ge=1_000)
    model_seconds: float = Field(300, gt=0)
    tool_seconds: float = Field(300, gt=0)
    query_seconds: float = Field(30, gt=0)
    max_rows: int | None = Field(None, ge=1)
    max_cell_characters: int = Field(5_000, ge=20)
    max_result_bytes: int = Field(500_000, ge=1_000, le=1_000_000)
    write_seconds: float = Field(120, gt=0)
    max_change_rows: int = Field(10_000_000, ge=1)
    max_upload_bytes: int = Field(500_000_000, ge=1)
    undo_rows: int = Field(2_000_000, ge=0)
    change_history_days: float = Field(30, gt=0, le=36_500)
    concurrent_runs: int = Field(4, ge=1)
    run_steps: int = Field(50, ge=1)
    run_tokens: int = Field(1_000_000, ge=1)
    run_seconds: float = Field(1_800, gt=0)
    schema_characters: int = Field(10_000, ge=0)
    values_in_prompt: bool = True
    suggestions: list[str] = []
    crud: CrudSettings | None = None
    state_url: SecretStr | None = None

    @field_validator("state_url")
    @classmethod
    def _postgres_address(cls, url: SecretStr | None) -> SecretStr | None:
        # With a bare @ or / in it, part of a password would be taken for the host, and show in errors.
        if url is not None and not re.fullmatch(r"postgres(ql)?://([^@/]*@)?[^@\0]*", url.get_secret_value()):
            raise ValueError(ADDRESS_FORM)
        return url

    @field_validator("crud", mode="before")
    @classmethod
    def _true_or_false(cls, value: object) -> object:
        return {} if value is True else None if value is False else value


def _parse[S: ScopedSettings](model: type[S], values: object, path: str) -> S:
    try:
        return model.model_validate(values or {})
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        where = f"{path}plugins.{PLUGIN}"
        if problem["type"] != "extra_forbidden":
            raise StartupError(
                f"Invalid setting {where}.{key}: {problem['msg'].removeprefix('Value error, ')}"
            ) from None
        known = CrudSettings.model_fields if key.startswith("crud.") else model.model_fields
        hint = did_you_mean(str(problem["loc"][-1]), known) or f" Known here: {', '.join(known)}."
        raise StartupError(f"Unknown setting {where}.{key}.{hint}") from None


@per_instance
def settings_of(datasette: Any) -> Settings:
    settings = _parse(Settings, datasette.plugin_config(PLUGIN), "")
    plugins = (datasette.config or {}).get("plugins") or {}
    written = (plugins.get(PLUGIN) or {}).get("state_url")
    if written and not settings.state_url:  # history would go to a disk that is about to be thrown away
        raise StartupError(f"Invalid setting plugins.{PLUGIN}.state_url: the variable {written['$env']} is not set")
    if settings.state_url:  # /-/config shows anyone a value whose key does not sound secret
        datasette.config = datasette.config | {"plugins": plugins | {PLUGIN: plugins[PLUGIN] | {"state_url": "***"}}}
    return settings


@per_instance
def instructions_of(datasette: Any) -> dict[tuple[str, str | None], str]:
    """A team's definitions, by (database, None) and by (database, table in lower case)."""
    found = {}
    for database, config in (datasette.config.get("databases") or {}).items():
        for table in [None, *((config or {}).get("tables") or {})]:
            values = datasette.plugin_config(PLUGIN, database=database, table=table, fallback=False)
            path = f"databases.{database}." + (f"tables.{table}." if table else "")
            if text := _parse(ScopedSettings, values, path).instructions.strip():
                found[database, table and table.lower()] = text
    return found
