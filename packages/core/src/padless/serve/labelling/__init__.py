"""The page on which a person labels texts, while a model learns from the answers."""
