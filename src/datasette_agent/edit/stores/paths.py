"""Refs that are paths, and the metadata files beside them."""

import json

from ...common import Json
from ..errors import EditError, StoreError

METADATA_SUFFIX = ".meta.json"
OWN_PREFIX = ".datasette-agent-edit"  # of locks and half-written files


def is_ref(path: str) -> bool:
    """Each file has one spelling, so a rule about a ref cannot be dodged by writing it another way."""
    parts = path.lower().split("/")
    reserved = any(part.startswith(OWN_PREFIX) or part.endswith(METADATA_SUFFIX) for part in parts)
    odd = any(character == "\\" or character < " " or "\ud800" <= character <= "\udfff" for character in path)
    return not (reserved or odd or {"", ".", ".."}.intersection(parts))


def checked(ref: str) -> str:
    if not is_ref(ref):
        raise EditError(
            f"{ref!r:.200} is not allowed. Use a relative path that stays inside the root, such as notes/plan.md, "
            f"with no . or .. parts, and not ending in {METADATA_SUFFIX}."
        )
    return ref


def as_folder(prefix: str) -> str:
    return f"{prefix.strip('/')}/".lstrip("/")


def parse_metadata(ref: str, stored: str | bytes) -> Json:
    try:
        return dict(json.loads(stored))
    except ValueError, TypeError:
        raise StoreError(f"The metadata of {ref} is not a JSON object.") from None
