"""Reads the code in a reply, and the tests in a case."""
