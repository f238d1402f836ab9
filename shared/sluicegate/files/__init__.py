"""Readers for the files that users bring: specs, cases, audit logs and results."""
