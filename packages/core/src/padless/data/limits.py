"""Sizes past which data is refused. Each is far above what real data sets hold."""

ROW_CHARACTERS = 10_000_000
COLUMNS = 2_000
CLASSES = 20_000
# Rows times labels. The targets are sparse, but their fingerprint and a model's scores are not.
MULTI_LABEL_CELLS = 1_000_000_000
# A number to predict. Models answer in 32 bits, which end at 3e38, and sum many terms on the way.
TARGET = 1e33
JSON_DEPTH = 200
# These two are parsed whole, in memory.
JSON_DOCUMENT_CHARACTERS = 2_000_000_000
SHEET_CELLS = 100_000_000  # calamine's own limit
# A workbook unpacked, with a shared string counted for each cell that shows it.
WORKBOOK_BYTES = 1_000_000_000
