"""A name for the agent in service."""
