"""Reasons not to approve although the tests passed. `protocol` says what a guard is."""
