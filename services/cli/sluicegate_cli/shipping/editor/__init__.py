"""Changes one key of a YAML file in place."""
