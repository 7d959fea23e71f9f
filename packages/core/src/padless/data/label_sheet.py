"""The columns that `label` adds to a user's sheet, which no reader takes for texts or labels.

The list of labels is kept in the header. There it outlasts sorting, filtering, deleting rows and
saving as CSV, which a column of labels or a second sheet would not.
"""

import json
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ValidationError

from padless.errors import UserError

PREFIX = "padless_"
SUGGESTED, PICKED, ROUND, LINE = (PREFIX + n for n in ("suggested", "picked", "round", "line"))
SETTINGS = f"{PREFIX}settings "
# What the column PICKED holds.
CHOSEN, RANDOM = "chosen", "random"

# Excel holds 32,767 in a cell.
_CELL_CHARACTERS = 30_000


class SheetSettings(BaseModel):
    """What lets a sheet be read again with no flags."""

    text_column: str
    label_column: str
    task: Literal["single-label", "multi-label"]
    # Each label's description, which may be empty.
    labels: dict[str, str]

    def header_cells(self) -> list[str]:
        """The names of the columns that hold the settings: one, unless the labels need more."""
        parts: list[dict[str, str]] = [{}]
        size = 0
        for label, description in self.labels.items():
            size += (own := len(json.dumps({label: description}, ensure_ascii=False)))
            if size > _CELL_CHARACTERS:
                parts.append({})
                size = own
            parts[-1][label] = description
        return [SETTINGS + self.model_copy(update={"labels": p}).model_dump_json() for p in parts]


def is_added(column: str) -> bool:
    return column.startswith(PREFIX)


def settings_in(columns: Sequence[str], source: str) -> SheetSettings | None:
    """The settings in a header, if `label` wrote it."""
    cells = [name.removeprefix(SETTINGS) for name in columns if name.startswith(SETTINGS)]
    try:
        parts = [*map(SheetSettings.model_validate_json, cells)]
    except ValidationError:
        raise UserError(
            f"{source}: the heading of the column {SETTINGS.strip()!r} holds the list of labels, "
            "and has been changed. Delete that column, and give the labels with --labels."
        ) from None
    labels = {label: words for part in parts for label, words in part.labels.items()}
    return parts[0].model_copy(update={"labels": labels}) if parts else None
