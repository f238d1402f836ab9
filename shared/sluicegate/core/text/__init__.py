"""Reading and writing text: JSON and lists in it, replies, patterns."""
