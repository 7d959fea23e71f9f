"""Annotation tools' exports. A reader gives a row for each answer, and `answers` merges them."""
