"""What runs and gates have in common while they are played. A lane is a run, or a gate with its runs."""
