"""From label cells to a task and targets."""
