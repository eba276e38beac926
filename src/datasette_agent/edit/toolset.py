"""Tools for a model, on any store. Each method returns JSON text, with `error` if it changed nothing."""

import asyncio
import functools
import logging
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any, Literal, cast

from datasette.utils import await_me_maybe

from ..common import Actor, Json, actor_id, compact, new_id, plural
from ..tools import AgentTool
from . import operations
from .definitions import DEFINITIONS
from .errors import Conflict, EditApplyError, EditError, NotFound, StoreError
from .freshness import Memory, out_of_date, require_current
from .store import Editable, EditStore, IdCodec, ListableStore, Transform, Version, VersionedStore
from .text import encode
from .turns import Turns
from .viewing import ViewRange, view_lines

LISTED_IDS = 100
LONGEST_ID = 1_000
NO_VERSION = (None, "")  # models send either for an argument that they mean to leave out
OPTIONAL_TOOLS: dict[str, type] = {"create": object, "list": ListableStore, "undo_edit": VersionedStore}

Action = Literal["view", "edit", "create"]

logger = logging.getLogger(__name__)


def _as_json[**P](method: Callable[P, Awaitable[Json]]) -> Callable[P, Awaitable[str]]:
    @functools.wraps(method)
    async def answer(*args: P.args, **kwargs: P.kwargs) -> str:
        try:
            return compact(await method(*args, **kwargs))
        except EditApplyError as error:
            return compact({"error": f"Edit #{error.index + 1} failed: {error}", "applied": error.applied})
        except NotFound:
            return compact({"error": f"Content not found: {args[1] if args[1:] else kwargs.get('external_id')}"})
        except (EditError, Conflict, StoreError) as error:
            return compact({"error": str(error) or "Someone else is changing the text. Try again."})

    return answer


class EditToolset:
    def __init__(
        self,
        store: EditStore,
        *,
        name_prefix: str = "file",
        id_field: str = "id",
        id_codec: IdCodec | None = None,
        render: Callable[[Editable], Json | Awaitable[Json]] | None = None,
        descriptions: Mapping[str, str] | None = None,
        extra_tools: Collection[str] = (),
        authorize: Callable[[Actor, str, Action], bool | Awaitable[bool]] | None = None,
        version_details: Callable[[Actor], Json] | None = None,
    ) -> None:
        for name in extra_tools:
            if name not in OPTIONAL_TOOLS:
                raise ValueError(f"extra_tools takes a list of {', '.join(OPTIONAL_TOOLS)}, not {name!r}")
            _require(store, OPTIONAL_TOOLS[name], name)
        if version_details:
            _require(store, VersionedStore, "version_details")
        self.store, self.name_prefix, self.id_field = store, name_prefix, id_field
        self.id_codec = id_codec or IdCodec()
        self._render, self._authorize, self._version_details = render, authorize, version_details
        self._descriptions = descriptions or {}
        self._methods = ["view", "str_replace", "insert", "edit", *(["render"] if render else []), *extra_tools]
        self._memory, self._turns = Memory(), Turns()

    def tools(self) -> list[AgentTool]:
        return [self._tool(method) for method in self._methods]

    @_as_json
    async def view(self, external_id: str, view_range: ViewRange = "", *, actor: Actor = None) -> Json:
        ref = await self._allowed_ref(external_id, actor, "view")
        found = await self.store.read(ref)
        content = await asyncio.to_thread(view_lines, found.content, view_range)
        self._memory.of(actor_id(actor), ref).viewed(found.content)
        return {self.id_field: external_id, "version": found.version, "metadata": found.metadata, "content": content}

    @_as_json
    async def str_replace(self, external_id: str, old_str: str, new_str: str, *, actor: Actor = None) -> Json:
        saved = await self._change(external_id, actor, lambda text: operations.str_replace(text, old_str, new_str))
        return self._result(external_id, saved, self._with_hint("Replaced the text."))

    @_as_json
    async def insert(
        self,
        external_id: str,
        insert_line: int,
        insert_text: str | None = None,
        *,
        new_str: str | None = None,
        version: object = None,
        actor: Actor = None,
    ) -> Json:
        def transform(text: str) -> str:
            return operations.insert(text, insert_line, insert_text, new_str=new_str)

        saved = await self._change(external_id, actor, transform, version, by_line=True)
        return self._result(external_id, saved, self._with_hint(f"Inserted text after line {insert_line}."))

    @_as_json
    async def edit(self, external_id: str, edits: list[Json], *, version: object = None, actor: Actor = None) -> Json:
        if not edits or not isinstance(edits, list | tuple):
            raise EditError("edits must be a list of one or more objects, each with an operation and its arguments.")
        by_line = any(isinstance(edit, Mapping) and edit.get("operation") == "insert" for edit in edits)
        saved = await self._change(
            external_id, actor, lambda text: operations.apply_edits(text, edits)[0], version, by_line=by_line
        )
        result = self._result(external_id, saved, f"Applied {plural(len(edits), 'edit')}.")
        return result | {"edits_applied": len(edits)} | await self._display(saved)

    @_as_json
    async def render(self, external_id: str, *, actor: Actor = None) -> Json:
        if not self._render:
            raise EditError("This text cannot be displayed: its toolset has no render hook.")
        found = await self.store.read(await self._allowed_ref(external_id, actor, "view"))
        return {self.id_field: external_id, "status": "Rendered.", **(await await_me_maybe(self._render(found)) or {})}

    @_as_json
    async def create(
        self, content: str, name: str | None = None, *, metadata: Json | None = None, actor: Actor = None
    ) -> Json:
        ref = await self._allowed_ref(name or self.id_codec.to_external(new_id()), actor, "create")
        try:
            saved = await self.store.create(content, ref=ref, metadata=metadata, **self._details(actor))
        except FileExistsError:
            raise EditError(f"{name} already exists. Edit it, or choose another name.") from None
        self._memory.of(actor_id(actor), ref).viewed(saved.content)
        return self._result(self.id_codec.to_external(saved.ref), saved, "Created.") | await self._display(saved)

    @_as_json
    async def undo_edit(self, external_id: str, version: object = None, *, actor: Actor = None) -> Json:
        """Saves the earlier text as a new version, so an undo loses nothing."""
        store: VersionedStore = _require(self.store, VersionedStore, "undo_edit")
        ref = await self._allowed_ref(external_id, actor, "edit")
        current, seen = await self._read_at(ref, version), self._memory.of(actor_id(actor), ref)
        if version in NO_VERSION:
            require_current(seen.latest, current.content)
        earlier = await store.read_version(ref, undo_target(await store.history(ref), current.version))
        details = self._details(actor).get("details", {}) | {"undo_to": earlier.version}
        saved = await store.edit(ref, lambda _: earlier.content, expected_version=current.version, details=details)
        seen.saved(current.content, saved.content)
        status = f"Went back to the text of version {earlier.version}."
        return self._result(external_id, saved, status) | await self._display(saved)

    @_as_json
    async def list(self, after: str | None = None, *, actor: Actor = None) -> Json:
        start = self._ref(after) if after else ""
        ids: list[str] = []
        for ref in await _require(self.store, ListableStore, "list").refs():
            if ref > start and await self._allows(actor, ref, "view"):
                if len(ids) == LISTED_IDS:
                    return {"ids": ids, "note": "There are more: call again with the last id as after."}
                ids.append(self.id_codec.to_external(ref))
        return {"ids": ids}

    async def _change(
        self, external_id: str, actor: Actor, transform: Transform, version: object = None, *, by_line: bool = False
    ) -> Editable:
        ref = await self._allowed_ref(external_id, actor, "edit")
        seen, before = self._memory.of(actor_id(actor), ref), ""

        # A transform sees only text, so that is what is compared: this is atomic on every store.
        def guarded(text: str) -> str:
            nonlocal before
            require_current(expected, before := text)
            return transform(text)

        async with self._turns.at(ref):  # an edit is remembered before the next one is checked
            expected = seen.numbered if by_line else None
            if version not in NO_VERSION:
                expected = hash((await self._read_at(ref, version)).content)
            saved = await self.store.edit(ref, guarded, **self._details(actor))
            seen.saved(before, saved.content)
        return saved

    async def _read_at(self, ref: str, version: object) -> Editable:
        current = await self.store.read(ref)
        if version not in NO_VERSION and str(version) != str(current.version):
            raise out_of_date()
        return current

    def _ref(self, external_id: str) -> str:
        if not 0 < len(encode(external_id, self.id_field)) <= LONGEST_ID:
            raise EditError(f"{self.id_field} must be 1 to {LONGEST_ID:,} bytes long.")
        return self.id_codec.to_internal(external_id)

    async def _allows(self, actor: Actor, ref: str, action: Action) -> bool:
        return not self._authorize or bool(await await_me_maybe(self._authorize(actor, ref, action)))

    async def _allowed_ref(self, external_id: str, actor: Actor, action: Action) -> str:
        if not await self._allows(actor, ref := self._ref(external_id), action):
            raise EditError(f"Permission denied: you may not {action} {external_id}.")
        return ref

    def _details(self, actor: Actor) -> Json:
        return {"details": self._version_details(actor)} if self._version_details else {}

    def _result(self, external_id: str, saved: Editable, status: str) -> Json:
        return {self.id_field: external_id, "version": saved.version, "status": status}

    def _with_hint(self, status: str) -> str:
        return f"{status} Call {self.name_prefix}_render to display the result." if self._render else status

    async def _display(self, saved: Editable) -> Json:
        """The change is saved by now: an error here would have the model make it twice."""
        try:
            return dict((self._render and await await_me_maybe(self._render(saved))) or {})
        except Exception:
            logger.exception("The render hook failed on %s", saved.ref)
            return {"warning": "The change was saved, but it could not be displayed."}

    def _tool(self, method: str) -> AgentTool:
        definition, name = DEFINITIONS[method], f"{self.name_prefix}_{method}"
        schema = definition.schema(self.id_field)

        async def call(datasette: Any, actor: Actor, **given: Any) -> str:
            if unknown := given.keys() - schema["properties"].keys():
                return compact(
                    {"error": f"{name} has no argument {min(unknown)}: use {', '.join(schema['properties'])}."}
                )
            required = [given.pop(argument, None) for argument in schema["required"]]
            return cast(str, await getattr(self, method)(*required, **given, actor=actor))

        description = self._descriptions.get(method, definition.description)
        return AgentTool(name, description, schema, call, safe_to_repeat=definition.only_reads)


def make_edit_tools(storage_backend: EditStore, **options: Any) -> list[AgentTool]:
    """The tools of an `EditToolset` with these options."""
    return EditToolset(storage_backend, **options).tools()


def _require(store: object, capability: type, feature: str) -> Any:
    if not isinstance(store, capability):
        raise EditError(f"{feature} needs a {capability.__name__}, and {type(store).__name__} is not one.")
    return store


def undo_target(history: list[Version], version: int) -> int:
    """An undo stands for the version that it went back to, so that repeated undos go further back."""
    went_back_to = {entry.number: entry.details.get("undo_to") for entry in history}
    while earlier := went_back_to.pop(version, None):
        version = earlier
    if version == history[0].number:
        raise EditError("There is no earlier edit to undo.")
    return version - 1
