"""The columns that `audit` adds to a sheet. Read as training data, the sheet leaves them out."""

import re
from dataclasses import replace

from padless.data.table import Table

PREFIX = "audit_"
ADDED = (f"{PREFIX}line", f"{PREFIX}suggested", f"{PREFIX}score")
_GUARD = re.compile(r"\A'(?=[\t\r]|\s*[-=+@])")


def without_audit(table: Table, cells: list[list[object]]) -> tuple[Table, list[list[object]]]:
    """The table as it was before, without the apostrophes that kept a spreadsheet from formulas."""
    if not set(ADDED[1:]) & set(table.columns):
        return table, cells
    added = {name for name in table.columns if name.startswith(PREFIX)}
    bare = [[_GUARD.sub("", c) if isinstance(c, str) else c for c in column] for column in cells]
    return replace(table, bookkeeping=table.bookkeeping | added), bare
