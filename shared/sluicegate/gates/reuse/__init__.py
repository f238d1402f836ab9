"""A gate's `reuse`: which plays its sides take, and what that changes while it reads and plays."""
