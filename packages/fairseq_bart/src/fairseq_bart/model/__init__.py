"""A BART's shape, files and CPU kernels. Nothing here imports fairseq."""
