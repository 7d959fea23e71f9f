"""Texts as token ids, with no framework: what an export needs as much as training does."""
