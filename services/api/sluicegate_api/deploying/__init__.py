"""A deployment that guards itself: its own gate, the rollouts that ask it, and its checks for drift."""
