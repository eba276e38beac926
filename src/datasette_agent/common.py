"""Names and small helpers that every layer uses."""

import difflib
import itertools
import json
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any, Concatenate

from ulid import ULID

Json = dict[str, Any]
Actor = Json | None

PLUGIN = "datasette-agent"
CHAT = "datasette-agent"
EXPLORE = "datasette-agent-explore"
BACKGROUND = "datasette-agent-background"
PURPOSE = "agent"
MOST_KEPT = 200
DEEPEST = 100
TOO_DEEP = f"nested more than {DEEPEST} levels deep"


def now() -> str:
    return datetime.now(UTC).isoformat()


def new_id() -> str:
    return str(ULID())


def actor_id(actor: Actor) -> str | None:
    return None if not actor or actor.get("id") is None else str(actor["id"])


def _as_json(value: Any) -> object:
    return dict(value) if hasattr(value, "keys") else str(value)  # such as the rows that Datasette gives plugins


def compact(value: object) -> str:
    """JSON in the fewest tokens."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_as_json)


def is_too_deep(value: object) -> bool:
    """`json.loads` takes thousands of levels, and whatever then walks the value runs out of stack."""
    level = [value]
    for _ in range(DEEPEST + 1):
        if not (nested := [each for each in level if isinstance(each, dict | list)]):
            return False
        level = [item for each in nested for item in (each.values() if isinstance(each, dict) else each)]
    return True


def encodable(text: str) -> str:
    """JSON can carry half a surrogate pair; UTF-8, SQLite and model providers cannot."""
    return text.encode(errors="replace").decode()


def encodable_json[T](value: T) -> T:
    """With every key and text in it made `encodable`."""
    text = compact(value)
    return value if (cleaned := encodable(text)) == text else json.loads(cleaned)


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}… [cut: {len(text)} characters in all]"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def free_name(name: str, taken: Iterable[str], separator: str = "_") -> str:
    """Numbered from 2 if it is taken, in any letter case."""
    used = {each.casefold() for each in taken}
    candidates = itertools.chain([name], (f"{name}{separator}{number}" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate.casefold() not in used)


def nearest(name: str, known: Iterable[str], count: int = 3) -> list[str]:
    """The known names that `name` was most likely meant to be."""
    wanted = name.casefold()[:100]
    folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(wanted, folded, count)
    containing = sorted((candidate for candidate in folded if len(wanted) > 2 and wanted in candidate), key=len)
    return [folded[match] for match in dict.fromkeys(close + containing)][:count]


def did_you_mean(name: str, known: Iterable[str]) -> str:
    matches = nearest(name, known)
    return f" Did you mean {' or '.join(matches)}?" if matches else ""


def per_instance[Owner, T, **P](build: Callable[Concatenate[Owner, P], T]) -> Callable[Concatenate[Owner, P], T]:
    """Keep results in the first argument, such as a Datasette instance or a schema, so that they die with it.

    An `lru_cache` would keep every outdated schema, with all that was worked out from it.
    """

    def get(owner: Owner, /, *arguments: P.args, **named: P.kwargs) -> T:
        kept: dict[object, T] = vars(owner).setdefault("_agent_kept", {}).setdefault(build, {})
        try:
            return kept[key := (arguments, *named.items())]
        except KeyError:
            pass
        if len(kept) >= MOST_KEPT:
            kept.clear()
        return kept.setdefault(key, build(owner, *arguments, **named))

    return get
