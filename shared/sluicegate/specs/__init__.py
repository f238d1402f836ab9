"""Request bodies: what a caller may ask for."""
