"""The built-in ways from a trajectory to scores, and from a run's scores to its summary."""
