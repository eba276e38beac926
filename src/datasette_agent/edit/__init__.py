"""Small exact edits to text, wherever it is stored; docs/editing.md is its guide.

Plugins import this while Datasette starts, so its modules import slow libraries only when they use them.
"""

from .errors import Conflict, EditApplyError, EditError, MergeConflict, NotFound, StoreError
from .merging import merge
from .operations import apply_edit, apply_edits, insert, str_replace
from .store import (
    AsyncTransformStore,
    Editable,
    EditStore,
    IdCodec,
    ListableStore,
    PrefixCodec,
    Transform,
    Version,
    VersionedStore,
)
from .stores.disk import DiskStore
from .stores.github import GitHubStore
from .stores.s3 import S3Store
from .stores.sqlite import Database, SqliteVersionedStore
from .toolset import EditToolset, make_edit_tools
from .viewing import view_lines

__all__ = [
    "AsyncTransformStore",
    "Conflict",
    "Database",
    "DiskStore",
    "EditApplyError",
    "EditError",
    "EditStore",
    "EditToolset",
    "Editable",
    "GitHubStore",
    "IdCodec",
    "ListableStore",
    "MergeConflict",
    "NotFound",
    "PrefixCodec",
    "S3Store",
    "SqliteVersionedStore",
    "StoreError",
    "Transform",
    "Version",
    "VersionedStore",
    "apply_edit",
    "apply_edits",
    "insert",
    "make_edit_tools",
    "merge",
    "str_replace",
    "view_lines",
]
