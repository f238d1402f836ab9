"""Cost, tokens and latency as signals."""
