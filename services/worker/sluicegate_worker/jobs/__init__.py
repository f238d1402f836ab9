"""From a job in the queue to an episode that has ended."""
