"""Records to conversations: reads the model calls in a log, and keeps one of each conversation."""
