"""What a table holds and what is wrong with it, found without a model. Each fact keeps the query behind it."""
