"""Finding the command and reading its flags."""
