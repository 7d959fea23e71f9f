"""Train an LSTM text classifier on MindSpore."""
