"""Sizes past which data is refused. Each is far above what real data sets hold."""

ROW_CHARACTERS = 10_000_000
COLUMNS = 2_000
CLASSES = 20_000
# Rows times labels. The targets are a dense matrix of four bytes a cell.
MULTI_LABEL_CELLS = 1_000_000_000
JSON_DEPTH = 200
# These two are parsed whole, in memory.
JSON_DOCUMENT_CHARACTERS = 2_000_000_000
SHEET_CELLS = 200_000_000
