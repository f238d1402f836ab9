"""Who plays: a driver for each kind of agent, and the loop that takes its replies to the environment."""
