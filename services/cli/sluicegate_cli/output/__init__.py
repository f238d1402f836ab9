"""What the command prints, saves and exits with."""
