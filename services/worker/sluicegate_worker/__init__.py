"""The worker: plays and scores episodes, and advances runs and gates."""
