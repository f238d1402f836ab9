"""`gate --against REVISION`: one agent, as it is in the working tree and as it was at a revision."""
