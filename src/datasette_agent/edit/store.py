"""What a store is. A store needs no base class: these are protocols."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from ..common import Json

Transform = Callable[[str], str]
AsyncTransform = Callable[[str], Awaitable[str]]


@dataclass
class Editable:
    ref: str
    content: str
    metadata: Json = field(default_factory=dict)
    version: Any = None  # only its store knows what it means


@dataclass(frozen=True)
class Version:
    number: int
    created_at: str
    details: Json


@runtime_checkable
class EditStore(Protocol):
    async def create(self, content: str, *, ref: str | None = None, metadata: Json | None = None) -> Editable: ...

    async def read(self, ref: str) -> Editable: ...

    async def edit(self, ref: str, transform: Transform) -> Editable:
        """Atomic. If `transform` raises, nothing is saved. It may run more than once, and in another thread."""

    async def delete(self, ref: str) -> None: ...


@runtime_checkable
class AsyncTransformStore(Protocol):
    async def aedit(self, ref: str, transform: AsyncTransform) -> Editable: ...


@runtime_checkable
class ListableStore(Protocol):
    async def refs(self) -> list[str]:
        """Every ref, sorted."""


@runtime_checkable
class VersionedStore(Protocol):
    async def create(
        self, content: str, *, ref: str | None = None, metadata: Json | None = None, details: Json | None = None
    ) -> Editable: ...

    async def edit(
        self, ref: str, transform: Transform, *, expected_version: int | None = None, details: Json | None = None
    ) -> Editable: ...

    async def history(self, ref: str) -> list[Version]:
        """Oldest first."""

    async def read_version(self, ref: str, version: int) -> Editable: ...


class IdCodec:
    """Turns a store's refs into the ids that the model sees, and back. This one changes nothing."""

    def to_external(self, ref: str) -> str:
        return ref

    def to_internal(self, external_id: str) -> str:
        return external_id


class PrefixCodec(IdCodec):
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def to_external(self, ref: str) -> str:
        return self.prefix + ref

    def to_internal(self, external_id: str) -> str:
        return external_id.removeprefix(self.prefix)
