"""A gate, from its stored record to its verdict. The statistics are in `stats`."""
