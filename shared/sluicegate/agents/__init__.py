"""Where an agent's calls go, and which app it is."""
