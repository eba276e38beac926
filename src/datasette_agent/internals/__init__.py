"""Every private or undocumented name that we use of Datasette and llm; tests/test_internals.py holds them to it."""
