"""Test the agent and its plugins without a real model; docs/plugins.md has an example."""

from .client import Chat, Turn
from .model import Reply, ScriptedModel, call

__all__ = ["Chat", "Reply", "ScriptedModel", "Turn", "call"]
