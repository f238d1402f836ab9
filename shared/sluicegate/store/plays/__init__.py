"""What happened in an episode, turn by turn, and how it is written."""
