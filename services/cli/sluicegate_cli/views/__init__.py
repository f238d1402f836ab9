"""How each resource reads in a terminal."""
