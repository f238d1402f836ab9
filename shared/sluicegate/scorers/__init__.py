"""The scorers that a request may list."""
