"""Background runs: conversations of one turn that nobody watches, on the same loop as a chat."""
