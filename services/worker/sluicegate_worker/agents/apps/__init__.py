"""Apps as agents: an HTTP endpoint, a Python function or a command."""
