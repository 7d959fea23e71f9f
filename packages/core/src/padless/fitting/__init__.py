"""Training a classifier. `train.py` has it from top to bottom."""
