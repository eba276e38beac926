"""Pages, the HTTP API and exports."""
