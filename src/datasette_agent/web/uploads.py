"""The routes that take a file: check that it may come, receive and read it, and ask to import it."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any

from datasette import Response

from ..builtin.importing import IMPORT_FILE, chosen_tables, destinations
from ..common import encodable, new_id, plural
from ..data.access import Visible
from ..data.changes.appending import fitted
from ..data.changes.importing import check_table_name
from ..data.errors import DataError
from ..data.files import format_of
from ..data.files.columns import READINGS, family_of
from ..data.files.staging import Staged, stage
from ..data.files.tables import names_for, table_name
from ..data.files.uploads import discard_uploads, make_upload_folder, staged_upload
from ..runtime.events import Command
from ..runtime.refused import Refused
from ..settings import settings_of
from .streams import Frame, event_stream, turn_stream
from .visit import Visit

PROGRESS_SECONDS = 0.25
LONGEST_FILE_NAME = 255
_READERS = ThreadPoolExecutor(2, "agent-files")  # more at once would take more memory and be no quicker


def _check_size(visit: Visit, size: int) -> None:
    if size > (limit := settings_of(visit.datasette).max_upload_bytes):
        most = f"{limit / 10**6:,g} MB" if limit >= 10**6 else plural(limit, "byte")
        raise Refused(f"The file is larger than the limit of {most} (the max_upload_bytes setting).", 413)


def _denied() -> Refused:
    needs = "create-table and insert-row on a database that is not immutable"
    return Refused(f"You may not import files here. That needs {needs}.", 403)


async def _admitted(visit: Visit, size: int) -> str:
    """The file's name, if it may be sent."""
    name = PureWindowsPath(encodable(visit.request.args.get("name", ""))).name
    if not 0 < len(name) <= LONGEST_FILE_NAME or "\0" in name:
        raise Refused(f"Give the file's name as ?name=, in at most {LONGEST_FILE_NAME} characters.")
    format_of(name)
    _check_size(visit, size)
    if not await destinations(visit.datasette, visit.actor, table_name(PurePath(name).stem)):
        raise _denied()
    return name


async def check(visit: Visit) -> Any:
    """A browser sends the whole body before it looks at a refusal, so the page asks first."""
    await _admitted(visit, visit.number("size"))
    return Response.json({"ok": True})


async def upload(visit: Visit) -> Any:
    conversation, identifier, length = (
        (await visit.chat()).id,
        new_id(),
        visit.request.headers.get("content-length", ""),
    )
    name = await _admitted(visit, int(length) if length.isdecimal() else 0)
    try:
        received = await asyncio.to_thread(make_upload_folder, conversation, identifier) / "received"
        await _receive(visit, received)
    except BaseException as error:
        await asyncio.to_thread(discard_uploads, conversation, identifier)
        if isinstance(error, OSError):
            raise Refused(f"The server has nowhere to keep the file: {error.strerror}.", 507) from None
        raise
    return event_stream(_reading(visit, _Reading(conversation, identifier, name, received)))


async def _receive(visit: Visit, path: Path) -> None:
    """Datasette's own ways to read a body hold it in memory, and stop at its max_post_body_bytes."""
    size, more = 0, True
    with await asyncio.to_thread(path.open, "wb") as file:
        while more:
            if (message := await visit.request.receive())["type"] != "http.request":
                raise Refused("The upload was broken off.")
            chunk, more = message.get("body", b""), message.get("more_body", False)
            _check_size(visit, size := size + len(chunk))
            await asyncio.to_thread(file.write, chunk)


class _Reading:
    """Stages a received file in a thread, and leaves nothing behind if that fails or is cancelled."""

    def __init__(self, conversation: str, upload: str, name: str, received: Path) -> None:
        self.upload, self.share, self.cancelled = upload, 0.0, threading.Event()
        self._conversation, self._name, self._received = conversation, name, received

    def run(self) -> str | None:
        """Returns what went wrong."""
        try:
            stage(self._received, self._name, self._received.parent, self._advance)
            self._received.unlink()
        except BaseException as error:
            discard_uploads(self._conversation, self.upload)
            if not isinstance(error, DataError):
                raise
            return str(error)
        return None

    def _advance(self, share: float) -> None:
        if self.cancelled.is_set():
            raise DataError("That was cancelled.")
        self.share = max(self.share, share)


async def _reading(visit: Visit, reading: _Reading) -> AsyncGenerator[Iterable[Frame]]:
    finished = asyncio.get_running_loop().run_in_executor(_READERS, reading.run)
    disconnected = asyncio.ensure_future(visit.request.receive())
    try:
        while not finished.done():
            if disconnected.done():
                return
            yield [("progress", {"share": round(reading.share, 3)})]
            await asyncio.wait([finished], timeout=PROGRESS_SECONDS)
        problem = finished.result()
        yield [("error", {"message": problem}) if problem else ("done", {"upload": reading.upload})]
    finally:
        reading.cancelled.set()
        disconnected.cancel()


async def start_import(visit: Visit) -> Any:
    """Asking again, with other names, takes the place of the question that is waiting."""
    conversation, body = await visit.chat(), await visit.fields(upload=str)
    staged = await asyncio.to_thread(staged_upload, conversation.id, body["upload"])
    names, count = body.get("tables"), len(staged.sheets)
    if names is not None and not (isinstance(names, list) and [type(name) for name in names] == [str] * count):
        raise Refused(f'"tables" must be a list of {plural(count, "name")}.')
    if names and not any(names):
        raise Refused("Name a table for at least one sheet.")
    if (append := body.get("append") is True) and not names:
        raise Refused('To append, name the "tables".')
    chosen = list(filter(None, names or ()))
    places = await destinations(visit.datasette, visit.actor, encodable((chosen or names_for(staged, []))[0]))
    if not (seen := places.get(str(body.get("database") or next(iter(places), "")))):
        raise _denied()
    arguments = {"upload": body["upload"], "database": seen.name}
    if names and append:
        await asyncio.to_thread(_check_fit, staged, names, seen)
        arguments |= {"tables": names, "append": True}
    else:
        _check_free(chosen, seen)
        arguments |= {"tables": names or names_for(staged, [*seen.tables, *seen.hidden])}
    command = Command(IMPORT_FILE.name, arguments | ({"readings": body["readings"]} if body.get("readings") else {}))
    where = f", adding to {', '.join(chosen)}" if append else f" into {seen.name} as {', '.join(chosen)}" * bool(chosen)
    return turn_stream(
        conversation, await visit.agent.send(conversation, f"Import {staged.name}{where}", visit.caller, command)
    )


def _check_free(names: list[str], seen: Visible) -> None:
    taken = {name.lower() for name in (*seen.tables, *seen.hidden)}
    for name in names:
        check_table_name(name)
        if name.lower() in taken:
            raise Refused(f"The name {name} is in use in {seen.name}. Choose another, or add the rows to it.", 409)
        taken.add(name.lower())


def _check_fit(staged: Staged, names: list[str], seen: Visible) -> None:
    """Here too, so that after a mistake the card is still there to correct it. Any reading will do for that."""
    for table in chosen_tables(staged, names, [(family_of(reading), reading) for reading in READINGS]):
        fitted(table, seen.table(table.name))
