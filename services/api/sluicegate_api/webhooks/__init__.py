"""Tells other services when a run or gate ends, and when a deployment changes."""
