"""Markdown, SQL and SVG documents that the agent and their owner both edit."""
