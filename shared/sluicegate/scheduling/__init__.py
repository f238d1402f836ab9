"""Keeps the queue filled from SQL, ends runs, and reads gates to their verdict."""
