"""Runs SQL on SQLite, and compares what it gives."""
