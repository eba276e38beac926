"""The one door for writing: preview a change, apply exactly that, and take it back. `path` is the way in."""
