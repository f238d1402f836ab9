"""The loop that advances every run and gate."""
