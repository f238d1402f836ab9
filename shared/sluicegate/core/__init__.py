"""Pure logic with no I/O: the types, protocols and statistics that everything else rests on."""
