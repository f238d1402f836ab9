"""What a gate compares: a module for each way to give a side, and the table of them in `catalog`."""
