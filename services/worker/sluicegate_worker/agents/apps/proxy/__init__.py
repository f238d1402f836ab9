"""The proxy that swaps the model under an app, and records what passes."""
