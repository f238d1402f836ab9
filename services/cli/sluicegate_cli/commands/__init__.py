"""One module for each command, or group of commands. A command returns its exit code, or None for 0."""
