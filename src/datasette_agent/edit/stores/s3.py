"""Texts as objects in an S3 bucket, saved with conditional writes."""

import asyncio
import json
from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from ...common import Json, new_id
from ..errors import EditError, NotFound, StoreError, unconfirmed
from ..store import Editable
from ..text import check_size, decode, encode
from .optimistic import ATTEMPTS, OptimisticStore, Outraced, Save
from .paths import as_folder, checked, is_ref, parse_metadata

METADATA_KEY = "edit-metadata"
LARGEST_METADATA = 2_000  # S3 allows 2 KB for all of an object's own headers
# An upload replaces the whole object, so an edit sends these again.
KEPT = (
    "BucketKeyEnabled",
    "CacheControl",
    "ContentDisposition",
    "ContentLanguage",
    "ContentType",
    "Expires",
    "Metadata",
    "SSEKMSKeyId",
    "ServerSideEncryption",
    "StorageClass",
    "WebsiteRedirectLocation",
)


class S3Store(OptimisticStore):
    def __init__(self, bucket: str, *, prefix: str = "", client: Any = None, attempts: int = ATTEMPTS) -> None:
        """`client` is a boto3 S3 client; by default one is made from boto3's usual configuration."""
        if not find_spec("boto3"):
            raise ImportError("S3Store needs boto3: install datasette-agent with its s3 extra")
        super().__init__(attempts)
        self.bucket, self.prefix = bucket, as_folder(prefix)
        self._given_client = client

    async def create(self, content: str, *, ref: str | None = None, metadata: Json | None = None) -> Editable:
        name, header = new_id() if ref is None else ref, json.dumps(metadata or {})
        if len(header) > LARGEST_METADATA:
            raise EditError(f"The metadata takes {len(header):,} bytes; the limit on S3 is {LARGEST_METADATA:,}.")
        options = {"IfNoneMatch": "*", "ContentType": "text/plain; charset=utf-8", "Metadata": {METADATA_KEY: header}}
        return await self._retry(lambda: self._put(name, content, metadata or {}, options))

    async def delete(self, ref: str) -> None:
        def remove() -> None:
            self._client.head_object(**self._address(ref))  # S3 reports success for a key that is not there
            self._client.delete_object(**self._address(ref))

        await self._retry(lambda: self._call(ref, remove))

    async def refs(self) -> list[str]:
        def keys() -> list[str]:
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=self.prefix)
            names = (entry["Key"].removeprefix(self.prefix) for page in pages for entry in page.get("Contents", ()))
            return sorted(filter(is_ref, names))

        return await self._call("the listing", keys)

    async def _check_out(self, ref: str) -> tuple[Editable, Save]:
        def get() -> tuple[Json, str]:
            response = self._client.get_object(**self._address(ref))
            with closing(response["Body"]) as body:
                check_size(response["ContentLength"])
                return response, decode(body.read())

        found, content = await self._call(ref, get)
        metadata = parse_metadata(ref, found["Metadata"].get(METADATA_KEY, "{}"))
        options = {"IfMatch": found["ETag"]} | {name: found[name] for name in KEPT if name in found}
        current = Editable(ref, content, metadata, found["ETag"].strip('"'))
        return current, lambda changed: self._put(ref, changed, metadata, options)

    async def _put(self, ref: str, content: str, metadata: Json, options: Json) -> Editable:
        def put() -> Json:
            return dict(self._client.put_object(**self._address(ref), Body=encode(content), **options))

        response = await self._call(ref, put, options)
        return Editable(ref, content, metadata, response["ETag"].strip('"'))

    async def _call[T](self, ref: str, request: Callable[[], T], upload: Json | None = None) -> T:
        def run() -> T:
            from botocore.exceptions import BotoCoreError, ClientError

            try:
                return request()
            except ClientError as error:
                raise _explained(ref, error.response, upload) from None
            except BotoCoreError as error:  # its text can quote a header, and so a session token
                failure = unconfirmed if upload else StoreError
                raise failure(f"The request to S3 for {ref} failed: {type(error).__name__}.") from None

        return await asyncio.to_thread(run)

    def _address(self, ref: str) -> Json:
        return {"Bucket": self.bucket, "Key": self.prefix + checked(ref)}

    @cached_property
    def _client(self) -> Any:
        import boto3

        return self._given_client or boto3.Session().client("s3")


def _explained(ref: str, response: Json, upload: Json | None) -> Exception:
    status, code = response["ResponseMetadata"]["HTTPStatusCode"], response["Error"].get("Code")
    if status in (409, 412) and response["ResponseMetadata"].get("RetryAttempts"):
        # boto3 sent it again, perhaps after losing only the answer. Starting over could make the edit twice.
        return unconfirmed(f"The upload of {ref} to S3 was interrupted.")
    if status == 412 and upload and "IfNoneMatch" in upload:
        return FileExistsError(f"{ref} already exists")
    if status in (409, 412):
        return Outraced()
    if code in ("NoSuchKey", "404"):
        return NotFound(ref)
    failure = unconfirmed if upload and status >= 500 else StoreError
    hint = " Without s3:ListBucket, S3 also says so of a key that is missing." if status == 403 and not upload else ""
    return failure(f"S3 refused the request for {ref}: {code} ({status}).{hint}")
