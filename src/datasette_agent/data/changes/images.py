"""Images in their stored form: parts of a JSON array, compressed. A BLOB is {"b": base64}."""

import base64
import itertools
import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

Image = Sequence[Any]
PART_BYTES = 1_000_000
_ENCODER = json.JSONEncoder(
    separators=(",", ":"), check_circular=False, default=lambda blob: {"b": base64.b64encode(blob).decode()}
)


def to_json(images: Sequence[Image]) -> bytes:
    return _ENCODER.encode(images).encode()


def pack(encoded: bytes) -> bytes:
    return zlib.compress(encoded, 1)


def unpack(part: bytes) -> list[Image]:
    images: list[Image] = json.loads(zlib.decompress(part), object_hook=lambda blob: base64.b64decode(blob["b"]))
    return images


def lossless_text(stored: bytes) -> str:
    """SQLite lets text hold any bytes, and an undo must put back the same."""
    return stored.decode(errors="surrogateescape")


def in_parts(cursor: sqlite3.Cursor) -> Iterator[list[Image]]:
    """Parts of about a megabyte, whether the rows hold numbers or photographs."""
    count = 8
    while rows := cursor.fetchmany(count):
        yield rows
        size = max(sum(len(v) if isinstance(v, str | bytes) else 8 for v in row) for row in rows[:: len(rows) // 8 + 1])
        count = max(1, min(count * 4, PART_BYTES // size, 2_000))


def load(connection: sqlite3.Connection, table: str, images: Iterable[Image]) -> None:
    remaining = iter(images)
    for image in remaining:  # once, and again after each row with text that is not UTF-8
        sql = f"insert into {table} values ({', '.join('?' * len(image))})"
        try:
            connection.executemany(sql, (image := each for each in itertools.chain([image], remaining)))
        except UnicodeEncodeError:
            marks = ", ".join("cast(? as text)" if isinstance(value, str) else "?" for value in image)
            raw = [value.encode(errors="surrogateescape") if isinstance(value, str) else value for value in image]
            connection.execute(f"insert into {table} values ({marks})", raw)
