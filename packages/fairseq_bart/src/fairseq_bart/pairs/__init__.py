"""Pairs of a source and a target text: reading them, and scoring outputs."""
