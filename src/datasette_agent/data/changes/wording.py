"""A change in a few words."""

from typing import Protocol

from ...common import plural
from .effect import SchemaEffect


class HasCounts(Protocol):
    @property
    def added(self) -> int: ...
    @property
    def changed(self) -> int: ...
    @property
    def removed(self) -> int: ...


def counts_phrase(counts: HasCounts) -> str:
    kinds = {"added": counts.added, "changed": counts.changed, "removed": counts.removed}
    return ", ".join(f"{plural(count, 'row')} {kind}" for kind, count in kinds.items() if count)


def schema_phrase(effect: SchemaEffect) -> str:
    if effect.dropped_column:
        return f"column {effect.dropped_column} dropped from {effect.name}"
    return f"{effect.type} {effect.name} {'dropped' if not effect.after else 'altered' if effect.before else 'created'}"
