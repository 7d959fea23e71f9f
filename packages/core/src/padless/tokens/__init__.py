"""Texts as token ids, with no framework, so that exports can use them as training does."""
