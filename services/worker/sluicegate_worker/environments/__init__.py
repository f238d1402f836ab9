"""One async face for environments, wherever they run."""
