"""The built-in environments. They do no I/O."""
