"""BART's noise and its settings. Nothing here imports torch or fairseq."""
