"""A request goes one way: `submitting` has it validated, planned, stored and queued, in that order."""
