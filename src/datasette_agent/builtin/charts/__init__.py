"""Charts: a checked specification and its rows. frontend/src/charts/ draws them."""
