"""The routes that take a file."""

from typing import Any

ROUTES: list[tuple[str, str, Any]] = []
