"""The last check of a gate that would approve: its scorers must mark down decoys."""
