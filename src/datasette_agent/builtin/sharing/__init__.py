"""Read-only links to conversations, documents and reports."""
