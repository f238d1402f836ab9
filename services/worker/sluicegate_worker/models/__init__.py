"""Calls to language models, behind one interface and one retry policy."""
