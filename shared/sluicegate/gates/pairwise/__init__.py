"""A judge that compares the two sides' replies."""
