"""Line numbers and undo mean something only for the text that their author last saw."""

from dataclasses import dataclass

from .errors import Conflict

MOST_REMEMBERED = 10_000


def out_of_date() -> Conflict:
    return Conflict("The text has changed since you last saw it, so nothing was saved. View it again, then retry.")


@dataclass
class Seen:
    """Hashes of one text as one actor knows it, for calls that name no version."""

    numbered: int | None = None  # the last view, followed through the actor's own edits
    latest: int | None = None  # the last view or save

    def viewed(self, text: str) -> None:
        self.numbered = self.latest = hash(text)

    def saved(self, before: str, after: str) -> None:
        if self.numbered is not None and self.numbered == hash(before):
            self.numbered = hash(after)
        self.latest = hash(after)


def require_current(known: int | None, text: str) -> None:
    if known is not None and known != hash(text):
        raise out_of_date()


class Memory:
    def __init__(self) -> None:
        self._seen: dict[tuple[str | None, str], Seen] = {}

    def of(self, actor_id: str | None, ref: str) -> Seen:
        seen = self._seen[actor_id, ref] = self._seen.pop((actor_id, ref), Seen())  # the most recent goes last
        if len(self._seen) > MOST_REMEMBERED:
            del self._seen[next(iter(self._seen))]
        return seen
