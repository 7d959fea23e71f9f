"""Everything about a classifier that needs no framework."""
