"""The worker as a process: claiming jobs, holding their slots, and answering probes."""
