"""A digest of a whole table, to learn later whether anyone has changed it."""

import hashlib
import sqlite3
from contextlib import closing

from .images import in_parts, to_json


def fingerprint(connection: sqlite3.Connection, table: str) -> str:
    """`table` is SQL."""
    with closing(connection.execute(f"select * from {table} not indexed")) as cursor:
        digest = hashlib.blake2b(to_json([[column[0] for column in cursor.description]]), digest_size=16)
        for part in in_parts(cursor):
            digest.update(to_json(part)[1:-1] + b",")
    return digest.hexdigest()
