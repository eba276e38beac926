"""Texts as files on a branch of a GitHub repository. Each change is a commit."""

import asyncio
import base64
import hashlib
import json
import re
from urllib.parse import quote

from ...common import Json, compact, new_id
from ..errors import EditError, NotFound, StoreError
from ..store import Editable
from ..text import check_size, decode, encode
from .github_api import Repository
from .optimistic import ATTEMPTS, OptimisticStore, Outraced, Save
from .paths import METADATA_SUFFIX, as_folder, checked, is_ref, parse_metadata

LINK_MODE = "120000"
RACE = re.compile(r"(does not match|but expected) [0-9a-f]{40}")  # a stale sha; a branch that has moved


class GitHubStore(OptimisticStore):
    def __init__(
        self,
        repository: str,
        *,
        token: str,
        branch: str | None = None,
        prefix: str = "",
        api_url: str = "https://api.github.com",
        attempts: int = ATTEMPTS,
        longest_wait: float = 10,
    ) -> None:
        """A rate limit that ends within `longest_wait` seconds is waited for; a longer one is an error."""
        super().__init__(attempts)
        self.branch, self.prefix = branch, as_folder(prefix)
        self._repository = Repository(repository, token, api_url, longest_wait)

    async def create(self, content: str, *, ref: str | None = None, metadata: Json | None = None) -> Editable:
        name = checked(new_id() if ref is None else ref)

        async def add() -> str:
            if await self._entry(name):
                raise FileExistsError(f"{name} already exists")
            return await self._put(name, content, None)

        sha = await self._retry(add)
        await self._retry(lambda: self._set_metadata(name, metadata))
        return Editable(name, content, metadata or {}, sha)

    async def delete(self, ref: str) -> None:
        async def remove() -> None:
            if not (entry := await self._entry(checked(ref))):
                raise NotFound(ref)
            await self._commit("DELETE", ref, entry["sha"], {})

        await self._retry(remove)
        await self._retry(lambda: self._set_metadata(ref, None))

    async def refs(self) -> list[str]:
        path = f"git/trees/{quote(self.branch or 'HEAD', safe='')}"
        response = await self._repository.request("GET", path, params={"recursive": "1"})
        if response.status_code == 409:  # a repository with no commit yet
            return []
        tree = await asyncio.to_thread(self._repository.check(response, "the listing").json)
        if tree["truncated"]:
            raise StoreError("The repository has more files than GitHub will list.")
        files = (entry["path"] for entry in tree["tree"] if entry["type"] == "blob" and entry["mode"] != LINK_MODE)
        return sorted(
            filter(is_ref, (file.removeprefix(self.prefix) for file in files if file.startswith(self.prefix)))
        )

    def close(self) -> None:
        """Close the connections that are kept between requests."""
        self._repository.close()

    async def _check_out(self, ref: str) -> tuple[Editable, Save]:
        if not (file := await self._fetch(checked(ref))):
            raise NotFound(ref)
        (content, sha), sidecar = file, await self._fetch(ref + METADATA_SUFFIX)
        metadata = parse_metadata(ref, sidecar[0]) if sidecar else {}

        async def save(changed: str) -> Editable:
            return Editable(ref, changed, metadata, await self._put(ref, changed, sha))

        return Editable(ref, content, metadata, sha), save

    async def _set_metadata(self, ref: str, metadata: Json | None) -> None:
        name = ref + METADATA_SUFFIX
        entry = await self._entry(name)
        if metadata:
            await self._put(name, compact(metadata), entry["sha"] if entry else None)
        elif entry:
            await self._commit("DELETE", name, entry["sha"], {})

    async def _entry(self, name: str) -> Json | None:
        if (body := await self._get(name, ".object")) is None:
            return None
        entry: Json = await asyncio.to_thread(json.loads, body)
        if entry["type"] != "file" or entry["path"] != self.prefix + name:
            raise EditError(f"{name} is a folder, a link or a submodule, not a file.")
        return entry

    async def _fetch(self, name: str) -> tuple[str, str] | None:
        """A file's text and its sha."""
        if not (entry := await self._entry(name)):
            return None
        check_size(entry["size"])
        if entry["encoding"] == "base64":
            return await asyncio.to_thread(lambda: (decode(base64.b64decode(entry["content"])), entry["sha"]))
        # Over 1 MB. It may have changed since the first request, so the sha is taken from what arrives.
        data = await self._get(name, ".raw")
        return None if data is None else await asyncio.to_thread(lambda: (decode(data), _blob_sha(data)))

    async def _get(self, name: str, media: str) -> bytes | None:
        branch = {"ref": self.branch} if self.branch else {}
        response = await self._repository.request("GET", self._path(name), media, params=branch)
        return None if response.status_code == 404 else self._repository.check(response, name).content

    async def _put(self, name: str, content: str, sha: str | None) -> str:
        encoded = await asyncio.to_thread(lambda: base64.b64encode(encode(content)).decode())
        return str((await self._commit("PUT", name, sha, {"content": encoded}))["content"]["sha"])

    async def _commit(self, method: str, name: str, sha: str | None, fields: Json) -> Json:
        verb = "Delete" if method == "DELETE" else "Edit" if sha else "Create"
        given = {"message": f"{verb} {self.prefix}{name}", "sha": sha, "branch": self.branch, **fields}
        body = {key: value for key, value in given.items() if value is not None}
        response = await self._repository.request(method, self._path(name), json=body)
        if _lost_race(response.status_code, response.text.lower()):
            raise Outraced
        return dict(self._repository.check(response, name).json())

    def _path(self, name: str) -> str:
        return f"contents/{quote(self.prefix + name)}"


def _lost_race(status: int, message: str) -> bool:
    """A stale sha or a moved branch is a 409, but so is a branch rule. A file that has just appeared is a 422."""
    if status == 409:
        return bool(RACE.search(message))
    return status == 422 and "sha" in message and "supplied" in message


def _blob_sha(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()
