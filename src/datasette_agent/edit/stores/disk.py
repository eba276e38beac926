"""Texts as UTF-8 files under one folder."""

import asyncio
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...common import Json, compact, new_id
from ..errors import Conflict, EditError, NotFound, StoreError
from ..store import Editable, Transform
from ..text import check_size, decode, encode
from .optimistic import LockingStore
from .paths import METADATA_SUFFIX, OWN_PREFIX, checked, is_ref, parse_metadata

LOCK_WAIT_SECONDS = 30


class DiskStore(LockingStore):
    def __init__(self, root_dir: str | os.PathLike[str]) -> None:
        super().__init__()
        self.root = Path(root_dir).resolve()

    async def create(self, content: str, *, ref: str | None = None, metadata: Json | None = None) -> Editable:
        name = new_id() if ref is None else ref

        def write(path: Path) -> Editable | None:
            data, sidecar = encode(content), self._sidecar(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            with _locked(path):
                if path.exists():
                    return None
                if metadata:
                    _replace(sidecar, encode(compact(metadata)))
                else:
                    sidecar.unlink(missing_ok=True)
                return Editable(name, content, metadata or {}, _replace(path, data))

        if created := await self._on_file(name, write):
            return created
        raise FileExistsError(f"{name} already exists")

    async def read(self, ref: str) -> Editable:
        return await self._on_file(ref, lambda path: self._load(ref, path))

    async def edit(self, ref: str, transform: Transform) -> Editable:
        def change(path: Path) -> Editable:
            with _locked(path):
                with _reported(ref):
                    current = self._load(ref, path)
                if not os.access(path, os.W_OK):  # renaming over it would succeed all the same
                    raise StoreError(f"{ref} is read-only.")
                content = transform(current.content)
                with _reported(ref):
                    return Editable(ref, content, current.metadata, _replace(path, encode(content), path.stat()))

        # The transform's own errors, an OSError too, reach the caller as they are.
        return await asyncio.to_thread(change, await self._on_file(ref, lambda path: _existing(ref, path)))

    async def delete(self, ref: str) -> None:
        def remove(path: Path) -> None:
            sidecar = self._sidecar(path)
            with _locked(_existing(ref, path)):
                _existing(ref, path).unlink()
                sidecar.unlink(missing_ok=True)

        await self._on_file(ref, remove)

    async def refs(self) -> list[str]:
        def walk() -> list[str]:
            files = (Path(folder, name) for folder, _, names in os.walk(self.root) for name in names)
            paths = (file.relative_to(self.root).as_posix() for file in files if not file.is_symlink())
            return sorted(filter(is_ref, paths))

        return await asyncio.to_thread(walk)

    async def _on_file[T](self, ref: str, work: Callable[[Path], T]) -> T:
        def run() -> T:
            with _reported(ref):
                path = self._inside(self.root / checked(ref))
                checked(path.relative_to(self.root).as_posix())  # a link may lead to one of our own files
                return work(path)

        return await asyncio.to_thread(run)

    def _inside(self, path: Path) -> Path:
        resolved = Path(os.path.realpath(path))
        if not resolved.is_relative_to(self.root):
            raise EditError(f"{path.relative_to(self.root)} leads outside the root folder.")
        return resolved

    def _sidecar(self, path: Path) -> Path:
        sidecar = path.with_name(path.name + METADATA_SUFFIX)
        self._inside(sidecar)
        return sidecar

    def _load(self, ref: str, path: Path) -> Editable:
        with _existing(ref, path).open("rb") as file:
            status = os.fstat(file.fileno())
            check_size(status.st_size)
            content = decode(file.read())
        sidecar = self._sidecar(path)
        metadata = parse_metadata(ref, sidecar.read_bytes()) if sidecar.is_file() else {}
        return Editable(ref, content, metadata, status.st_mtime_ns)


def _existing(ref: str, path: Path) -> Path:
    if not path.is_file():
        raise NotFound(ref)
    return path


@contextmanager
def _reported(name: str) -> Iterator[None]:
    """Without the path that an OSError would show to the model."""
    try:
        yield
    except OSError as error:
        raise StoreError(f"{name} cannot be read or saved: {error.strerror}.") from error


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """One lock for each folder, kept in it, so that stores with different roots share it."""
    from filelock import FileLock, Timeout

    lock = FileLock(path.with_name(f"{OWN_PREFIX}.lock"))
    with _reported(path.name):
        try:
            lock.acquire(LOCK_WAIT_SECONDS, poll_interval=0.005)
        except Timeout:
            raise Conflict(f"Another writer has kept {path.name} locked for {LOCK_WAIT_SECONDS} seconds.") from None
    try:
        yield
    finally:
        lock.release()


def _replace(path: Path, data: bytes, old: os.stat_result | None = None) -> int:
    """Readers see the old file or the new one, never a part. Returns the new version."""
    draft = path.with_name(f"{OWN_PREFIX}.{new_id()}")
    try:
        draft.touch(0o600 if old else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if old:
            _inherit(draft, old)
        version = draft.stat().st_mtime_ns
        draft.replace(path)
        return version
    finally:
        draft.unlink(missing_ok=True)


def _inherit(draft: Path, old: os.stat_result) -> None:
    if hasattr(os, "chown"):
        with suppress(PermissionError):  # any member may set the group, only root the owner
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    draft.chmod(stat.S_IMODE(old.st_mode))
    if draft.stat().st_mtime_ns <= old.st_mtime_ns:  # the clock for files ticks more slowly than edits can come
        os.utime(draft, ns=(old.st_atime_ns, old.st_mtime_ns + 1_000))
