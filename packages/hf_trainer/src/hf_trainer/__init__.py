"""Fine-tune BERT-style classifiers with no compute spent on padding."""
