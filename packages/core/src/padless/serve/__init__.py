"""A trained classifier over HTTP."""
