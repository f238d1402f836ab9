"""Runs users' environments and scorers outside the worker's process.

    worker (remote, launcher) ──starts──▶ host ──forks──▶ a child for each episode or score (child, checks)

The host imports the plugins once. The worker asks it for a child by sending one end of a socket pair, and
ends that child by closing the other. A dead worker's sockets close too, so nothing outlives it.

Requests are pickled `(method, *arguments)`. Each reply is a line of JSON with one of the keys `value`,
`error`, `unusable` or `died`, so that the worker never loads an object that users' code made.
"""
