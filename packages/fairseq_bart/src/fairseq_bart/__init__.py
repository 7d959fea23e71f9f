"""Pre-train BART from raw text on fairseq."""
