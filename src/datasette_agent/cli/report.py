"""What a turn came to, for the exit status and for `--json`."""

from ..builtin.steps import summarize
from ..common import Json
from ..runtime.conversation import Update
from ..runtime.events import CallFinished, Entry, Outcome, Replied, TurnEnded


class Report:
    def __init__(self, head: int) -> None:
        self.head = head
        self.outcome: Outcome | None = None
        self.problem: str | None = None
        self._replies: list[Replied] = []
        self._calls: dict[str, Json] = {}

    def add(self, updates: list[Update]) -> None:
        for entry in (update for update in updates if isinstance(update, Entry)):
            self.head = entry.seq
            match event := entry.event:
                case Replied():
                    self._replies.append(event)
                    self._calls |= {
                        c["tool_call_id"]: {"name": c["name"], "arguments": c["arguments"]} for c in event.calls
                    }
                case CallFinished():
                    self._add_result(event)
                case TurnEnded():
                    self.outcome, self.problem = event.outcome, event.message or self.problem

    def _add_result(self, finished: CallFinished) -> None:
        summary = summarize(finished.name, finished.output)
        result = summary.value
        if isinstance(result, dict):
            result = {key: value for key, value in result.items() if not key.startswith("_")}
            result |= {} if summary.rows is None else {"rows": summary.rows}
        self._calls.setdefault(finished.call, {"name": finished.name})["result"] = result
        if not any(reply.model for reply in self._replies):  # the user's own /sql, which no model will correct
            self.problem = summary.error

    def as_json(self, conversation: str) -> Json:
        by_model = [reply for reply in self._replies if reply.model]
        tokens = {kind: sum(reply.usage.get(kind) or 0 for reply in by_model) for kind in ("input", "output")}
        return {
            "conversation_id": conversation,
            "outcome": "failed" if self.problem and self.outcome == "answered" else self.outcome,
            "answer": self._replies[-1].text() if self._replies else "",
            "error": self.problem,
            "tool_calls": list(self._calls.values()),
            "usage": {"model_calls": len(by_model), **tokens},
        }
