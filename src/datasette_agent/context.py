"""What a running tool can learn without asking for a `context`."""

from contextvars import ContextVar

current_conversation_id: ContextVar[str | None] = ContextVar("current_conversation_id", default=None)
