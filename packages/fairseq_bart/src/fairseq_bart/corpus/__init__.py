"""From raw text to samples of token ids. Nothing here imports torch or fairseq."""
