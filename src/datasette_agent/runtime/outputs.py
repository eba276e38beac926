"""The part of a tool's output that the model sees."""

import json
from dataclasses import dataclass
from typing import Any

from ..common import Json, compact, cut, encodable

MODEL_CHARACTERS = 10_000
TRUNCATED = "agent_output_truncated"


@dataclass(frozen=True)
class Output:
    seen: str
    is_final: bool  # the tool says that this result answers the user, so no further model call is needed


def parse_output(output: str) -> Any:
    """The output's JSON value, or the text itself."""
    try:
        return json.loads(output)
    except ValueError, RecursionError:
        return output


def error_in(value: Any) -> str | None:
    """For a parsed output."""
    if isinstance(value, dict):
        return str(value["error"]) if value.get("error") else None
    return value.removeprefix("Error: ") if isinstance(value, str) and value.startswith("Error: ") else None


def read_output(output: str) -> Output:
    value = parse_output(output)
    if not isinstance(value, dict):
        return Output(encodable(shrink(output, MODEL_CHARACTERS)) or "(no output)", False)
    seen = compact({key: item for key, item in value.items() if not key.startswith("_")})
    return Output(encodable(shrink(seen, MODEL_CHARACTERS)), value.get("_final") is True)


def shrink(text: str, limit: int) -> str:
    """At most about `limit` characters. JSON stays valid, and says where it was cut."""
    if len(text) <= limit:
        return text
    value = parse_output(text)
    if isinstance(value, dict | list):
        whole: Json = value if isinstance(value, dict) else {"items": value}
        best, low, high = "", 0, limit
        while low <= high:  # the most of each list, and of each text, that fits
            middle = (low + high) // 2
            if len(attempt := compact(_pruned(whole, middle, 0) | {TRUNCATED: True})) <= limit:
                best, low = attempt, middle + 1
            else:
                high = middle - 1
        return best or compact({"start": text[: limit // 2], TRUNCATED: True})
    return cut(text, limit)


def _pruned(value: Any, size: int, depth: int) -> Any:
    if isinstance(value, str):
        return cut(value, max(size, 80))
    if depth > 20:
        return "…"
    if isinstance(value, dict):
        return {key: _pruned(item, size, depth + 1) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    # A list of plain values may be a row, whose cells must go on matching their columns.
    kept = size // 20 if value and isinstance(value[0], dict | list) else size
    rest = [f"… {len(value) - kept} more not shown to you"] if len(value) > kept else []
    return [_pruned(item, size, depth + 1) for item in value[:kept]] + rest
