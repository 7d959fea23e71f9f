"""Texts whose entities are marked, by a tag for each token or by offsets.

texts      a text as the user gave it, or as its tokens spell it
tags       BIO and the other schemes
sentences  a table with a token on each row to one with a sentence on each
offsets    the spellings of a span, and the ways to count its offsets
layouts    rows that hold part of a text's entities, or several texts
columns    which columns hold the texts and the entities
answers    the annotation tools' skipped rows, and the vote among annotators
reading    the entry point: a table to examples
predicting the texts that `predict` reads, and the files that it writes
checks     what is wrong with entities that were read correctly
"""
