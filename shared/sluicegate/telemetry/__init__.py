"""Traces, metrics and logs. Nothing leaves the process unless the operator names a collector."""
