"""The log of a conversation, and the one loop that advances it."""
