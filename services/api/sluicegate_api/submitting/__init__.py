"""Starting work and starting it again: a request is planned, stored and queued."""
