"""Reports on a database or a table: a profile made without a model, then what a background run finds."""
