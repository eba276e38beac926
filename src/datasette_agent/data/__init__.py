"""Reading users' databases. Nothing here knows of models or HTTP."""
