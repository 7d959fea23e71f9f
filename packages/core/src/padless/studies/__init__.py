"""Work on top of a model: the TF-IDF baseline as a run, and the audit of labels."""
