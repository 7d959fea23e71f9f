"""Work that is built on the classifiers: the TF-IDF baseline as a run of its own."""
