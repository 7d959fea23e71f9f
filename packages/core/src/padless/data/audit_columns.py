"""The columns that `audit` adds to a sheet. Read as training data, the sheet leaves them out."""

from dataclasses import replace

from padless.data.formulas import unescaped
from padless.data.table import Table

PREFIX = "audit_"
ADDED = (f"{PREFIX}line", f"{PREFIX}suggested", f"{PREFIX}score")


def without_audit(table: Table, cells: list[list[object]]) -> tuple[Table, list[list[object]]]:
    """The table as it was before, without the apostrophes that kept a spreadsheet from formulas."""
    if not set(ADDED[1:]) & set(table.columns):
        return table, cells
    added = {name for name in table.columns if name.startswith(PREFIX)}
    bare = [[unescaped(c) if isinstance(c, str) else c for c in column] for column in cells]
    return replace(table, bookkeeping=table.bookkeeping | added), bare
