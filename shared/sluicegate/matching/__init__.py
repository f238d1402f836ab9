"""Whether an answer agrees with its target."""
