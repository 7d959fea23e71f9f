"""The training loop that all three packages share, and what listens to it."""
