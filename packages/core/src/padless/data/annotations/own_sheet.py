"""A sheet that `label` wrote, as it comes back from the person who filled it in."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from padless.data.cells import as_text
from padless.data.columns.lookup import Lookup
from padless.data.columns.profiles import Column
from padless.data.label_sheet import SUGGESTED, SheetSettings
from padless.data.options import ReadOptions
from padless.data.table import Places, Request, Table, counted


def with_sheet(request: Request, sheet: SheetSettings, lookup: Lookup) -> Request:
    """Read a sheet as `label` read it, unless a flag or the model says otherwise."""
    own: dict[str, str] = (
        {"label_column": sheet.label_column} if lookup.has(sheet.label_column) else {}
    )
    if request.schema is None:
        own["pair_column"] = "none"
        if lookup.has(sheet.text_column) or all(map(lookup.has, sheet.text_column.split(","))):
            own["text_column"] = sheet.text_column
        # A person who lists several labels in a cell overrules "single-label".
        if sheet.task == "multi-label":
            own["task"] = sheet.task
    flags = request.options.model_dump(exclude_none=True)
    given = sheet.labels if request.labels is None else request.labels
    # The first round's command, repeated, must not set the labels aside again.
    if flags.get("label_column") == "none" and given.keys() & sheet.labels.keys():
        del flags["label_column"]
    options = ReadOptions.model_validate(own | flags)
    labels = {label: words or sheet.labels.get(label, "") for label, words in given.items()}
    return replace(request, options=options, labels=labels)


def unconfirmed(
    table: Table,
    columns: list[Column],
    label: Column,
    lines: NDArray[np.int64],
    unlabelled: NDArray[np.int64],
) -> list[str]:
    """A person may think that leaving a suggestion accepts it."""
    cells = next((column.cells for column in columns if column.name == SUGGESTED), None)
    if cells is None:
        return []
    rows = (row for row in unlabelled.tolist() if cells[row] and not as_text(label.cells[row]))
    where = Places(int(lines[row]) for row in rows)
    warning = (
        f"{table.source}: a suggestion has no label beside it in {counted(where.count)} "
        f"({where.shown(table.unit)}). It is not used until you copy it into the label column."
    )
    return [warning] if where.count else []
