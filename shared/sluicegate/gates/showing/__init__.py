"""Stored gates, their cases and their tags, as the API gives them."""
