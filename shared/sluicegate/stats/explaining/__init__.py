"""Puts a verdict into words: what happened, what would settle it, and only then how sure it is."""
