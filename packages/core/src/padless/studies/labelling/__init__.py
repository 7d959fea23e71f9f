"""Labelling a sheet of texts: which rows to label next, and how good the model is so far."""
