"""Checks a request in full, and only then stores it."""
