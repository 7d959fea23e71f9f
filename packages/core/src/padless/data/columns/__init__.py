"""Which columns are the text and the label."""
