"""Encoders that tag each token, for the task `entities`."""
