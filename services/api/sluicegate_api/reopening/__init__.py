"""A second look at an ended gate: a new one on its plays, with people as the judge or with other scorers."""
