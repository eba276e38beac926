"""How a tool asks the user, or the user's browser, for something."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from html import escape
from typing import Any

from datasette.utils import await_me_maybe

from ..browser_tasks import BrowserTaskPending, BrowserTasksNotSupported
from ..common import Actor, Json, new_id, now
from ..questions import QuestionPending, QuestionsNotSupported

LONGEST_TASK_MS = 600_000


@dataclass(kw_only=True)
class ToolContext:
    """One run of one tool call.

    Asking raises, and the turn waits, for as long as it takes. The tool is then run again from its start with
    `answers` and `task_results` filled in, and gets them back in the order in which it asked.
    """

    datasette: Any
    actor: Actor
    conversation_id: str | None
    tool_name: str
    arguments: Json
    tool_call_id: str | None = None
    supports_questions: bool = True
    auto_approve: bool = False
    ask_user_callback: Callable[[Json], Any] | None = None
    supports_browser_tasks: bool = True
    browser_task_callback: Callable[[Json], Any] | None = None
    answers: list[bool | str | None] = field(default_factory=list)  # None: nobody was there to answer
    task_results: list[Json] = field(default_factory=list)
    memos: list[Any] = field(default_factory=list)  # what the tool noted with each question that has an answer
    was_interrupted: bool = False  # a crash cut the last run of this call short
    is_users_own: bool = False  # the user made this call, by a button or a command, and no model did
    auto_approved: list[Any] = field(default_factory=list, init=False)  # the memos of this run's automatic yeses
    _asked: int = field(default=0, init=False)
    _tasks: int = field(default=0, init=False)

    @property
    def call_key(self) -> str:
        """The same in every run of this call."""
        if self.tool_call_id:
            return f"id:{self.tool_call_id}"
        digest = hashlib.sha256(json.dumps(self.arguments, sort_keys=True, default=str).encode()).hexdigest()
        return f"call:{self.tool_name}:{digest[:16]}"

    async def ask_user(
        self,
        prompt: str,
        *,
        options: list[str] | None = None,
        free_text: bool = False,
        html: str | None = None,
        text: str | None = None,
        memo: Any = None,
    ) -> Any:
        """A bool, one of `options`, or with `free_text` a string. `html` is trusted; `text` is for terminals."""
        if options is not None and (free_text or not options):
            raise ValueError("Pass either a list of options that is not empty, or free_text=True")
        kind = "text" if free_text else "choice" if options else "boolean"
        options = options and list(options)
        question = {"tool_name": self.tool_name, "question_type": kind, "prompt": prompt, "options": options}
        if self._asked < len(self.answers):
            self._asked += 1
            if (answer := self.answers[self._asked - 1]) is not None:
                return answer
        elif self.auto_approve and kind == "boolean":
            self.auto_approved.append(memo)
            return True
        elif self.ask_user_callback:
            return await await_me_maybe(self.ask_user_callback({**question, "html": html, "text": text}))
        elif self.supports_questions:
            shown = html or (text and f"<pre>{escape(text)}</pre>")
            index = self._asked + len(self.auto_approved)
            raise QuestionPending(self._identity() | question | {"ask_index": index, "html": shown, "text": text}, memo)
        raise QuestionsNotSupported("Nobody is here to answer a question. Go on without it, or say what you need.")

    async def browser_task(
        self, html: str, *, payload: Any = None, label: str | None = None, timeout_ms: int = 60_000
    ) -> Json:
        """Run `html` on the user's page, and return what its script posts, with an `outcome`."""
        timeout_ms = min(max(int(timeout_ms), 1), LONGEST_TASK_MS)
        task = {"tool_name": self.tool_name, "html": html, "label": label, "timeout_ms": timeout_ms}
        if self._tasks < len(self.task_results):
            self._tasks += 1
            return self.task_results[self._tasks - 1]
        if self.browser_task_callback:
            envelope = await await_me_maybe(self.browser_task_callback({**task, "payload": payload}))
            return {"outcome": "completed", **envelope}
        if not self.supports_browser_tasks:
            raise BrowserTasksNotSupported("No browser is attached. Go on without it, or say that one is needed.")
        record = {"task_index": self._tasks, "status": "pending", "created_at": now()}
        raise BrowserTaskPending(self._identity() | task | record, payload)

    async def mark_questions_consumed(self) -> None:
        self.answers, self.memos, self._asked = [], [], 0

    async def mark_browser_tasks_consumed(self) -> None:
        self.task_results, self._tasks = [], 0

    def _identity(self) -> Json:
        return {"id": new_id(), "conversation_id": self.conversation_id, "call_key": self.call_key}
