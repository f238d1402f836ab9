"""Runs Python that a model wrote against a test, where it can harm nothing."""
