"""The run folder: its record, checkpoints and best model."""
