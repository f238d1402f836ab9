"""A gate under way: queueing its pairs, reading them, and storing what they show."""
