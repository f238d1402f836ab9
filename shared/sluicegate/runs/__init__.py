"""A run and its episodes: storing, queueing, summarizing and reading them."""
