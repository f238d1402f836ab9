"""Starts the API, the worker, or both in one process. Imported only by the commands that need it."""
