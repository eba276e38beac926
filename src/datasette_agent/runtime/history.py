"""The messages that the model gets, kept within a budget.

Old results shrink first, then old turns go. Both happen in large bites, so that from one call to the next the start
of the prompt stays the same and the provider's cache can serve it.
"""

from collections.abc import Callable
from dataclasses import dataclass

from llm import Message
from llm.parts import Part, TextPart, ToolResultPart

from ..common import compact
from .events import Note
from .outputs import MODEL_CHARACTERS, shrink
from .state import Call, Step, Turn

BYTES_PER_TOKEN = 3.5
MESSAGE_OVERHEAD = 30
SHRUNK_CHARACTERS = 300
REFILL = 0.7  # a history that outgrows its budget is cut back to this share of it
REPEATED = (
    "\n[You made this same call before and got this same result. "
    "Do not make it again: answer the user from it, or try something different.]"
)
GO_ON = "Go on with the goal. If it is met, or cannot be, call mark_finished."
_ENDINGS = {"answered": "(The user has been shown that result.)", "stopped": "(The user stopped me here.)"}


@dataclass(frozen=True)
class _Piece:
    messages: list[Message]
    size: int


def size_of(text: str) -> int:
    return len(text.encode(errors="replace")) + MESSAGE_OVERHEAD


def _said(role: str, text: str) -> _Piece:
    return _Piece([Message(role, [TextPart(text=text)])], size_of(text))


def _result(call: Call, limit: int | None) -> ToolResultPart:
    seen = call.output.seen if call.output else ""
    output = (shrink(seen, limit) if limit else seen) + (REPEATED if call.repeats else "")
    return ToolResultPart(name=call.name, output=output, tool_call_id=call.id)


def _step(step: Step, limit: int | None) -> _Piece:
    replies = [Message.from_dict(message) for message in step.reply.messages]  # type: ignore[arg-type]
    results = [_result(call, limit) for call in step.calls]
    parts: list[Part] = list(results)
    size = size_of(compact(step.reply.messages)) + sum(size_of(result.output) for result in results)
    return _Piece(replies + ([Message("tool", parts)] if parts else []), size)


def _opening(turn: Turn, notes: list[Note]) -> _Piece:
    lines: dict[str, list[str]] = {}
    for note in notes:
        lines.setdefault(note.database, [f"Database {note.database}"]).append(note.text)
    page = turn.message.page
    context = "\n\n".join([*map("\n".join, lines.values()), *([page.text] if page else [])])
    return _said("user", f"<context>\n{context}\n</context>\n\n{turn.message.text}" if context else turn.message.text)


def _bites(seqs: list[int], done: int) -> list[int]:
    """About ten of the seqs after `done`, ending with the last."""
    rest = [seq for seq in seqs if seq > done]
    return rest[:: -max(len(rest) // 10, 1)][::-1]


class History:
    def __init__(self) -> None:
        self._shrunk_before = 0  # the results of steps before this seq are shrunk, and the notes of turns left out
        self._dropped_before = 0
        self._pieces: dict[tuple[int, int | None], _Piece] = {}

    def messages(
        self, turns: list[Turn], notes: list[Note], may_show: Callable[[Note], bool], budget: int
    ) -> tuple[list[Message], int]:
        """The messages and their size in bytes. `notes` belong to the last turn, which is always kept."""

        def build(last_limit: int | None = None) -> tuple[list[Message], int]:
            pieces = self._build([t for t in turns if t.seq >= self._dropped_before], notes, may_show, last_limit)
            return [message for piece in pieces for message in piece.messages], sum(piece.size for piece in pieces)

        messages, size = build()
        if size <= budget:
            return messages, size
        current = turns[-1]
        starts = [turn.seq for turn in turns]
        for seq in _bites([*starts, *(step.seq for step in current.steps)], self._shrunk_before):
            self._shrunk_before = seq
            messages, size = build()
            if size <= budget * REFILL:
                return messages, size
        for seq in _bites(starts, self._dropped_before):
            self._dropped_before = seq
            messages, size = build()
            if size <= budget * REFILL:
                return messages, size
        if size > budget and current.steps and (calls := current.steps[-1].calls):
            room = budget - size + sum(size_of(call.output.seen) for call in calls if call.output)
            return build(max(room // len(calls) - 2 * MESSAGE_OVERHEAD, SHRUNK_CHARACTERS))
        return messages, size

    def _build(
        self, turns: list[Turn], notes: list[Note], may_show: Callable[[Note], bool], last_limit: int | None
    ) -> list[_Piece]:
        pieces: list[_Piece] = []
        told: set[Note] = set()
        kept = {}
        for turn in turns:
            is_current = turn is turns[-1]
            offered = notes if is_current else turn.notes if turn.seq >= self._shrunk_before else []
            new = [note for note in offered if note not in told and may_show(note)]
            told.update(new)
            for notice in turn.notices:
                report = f"[Background agent {notice.run} {notice.status}]\n{shrink(notice.text, MODEL_CHARACTERS)}"
                pieces += [_said("user", report), _said("assistant", "(The user has been shown that report.)")]
            pieces.append(_opening(turn, new))
            for step in turn.steps:
                # A cut reply is not continued, but made again.
                if step.reply.messages and not (step.reply.partial and (is_current or step is not turn.steps[-1])):
                    key = (step.seq, SHRUNK_CHARACTERS if step.seq < self._shrunk_before else last_limit)
                    kept[key] = self._pieces.get(key) or _step(step, key[1])
                    pieces.append(kept[key])
                    pieces += [_said("user", GO_ON)] if turn.message.run and not step.calls else []
            # Several providers insist that the assistant speaks between a result and the user's next message.
            if not is_current and pieces[-1].messages[-1].role != "assistant":
                pieces.append(_said("assistant", _ENDINGS.get(turn.outcome or "", "(I did not finish.)")))
        self._pieces = kept
        return pieces
