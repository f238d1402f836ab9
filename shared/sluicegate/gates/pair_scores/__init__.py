"""The seam for a score that needs both sides of a pair, and the table of such scorers."""
