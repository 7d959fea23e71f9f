"""Rows to predict, and the files that predictions are written to."""
