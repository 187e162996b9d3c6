"""Commands about time, processes and the environment."""
