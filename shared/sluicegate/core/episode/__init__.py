"""What an episode is made of: an environment, its actions, and the trajectory that comes of them."""
