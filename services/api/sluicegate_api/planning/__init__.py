"""Checks a request, works out what it would play, and turns that into rows."""
