"""The flags that overrule what the reader works out by itself."""

from pydantic import BaseModel, ConfigDict, field_validator

from padless.tasks import TaskName


class ReadOptions(BaseModel):
    """How to read labelled data. Whatever is left out is worked out from the data."""

    # A config file may well say `positive_label = 1` or `sheet = 2`.
    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True
    )

    text_column: str | None = None
    """The column of texts, by name or by number from 1. Several, as in title,body, are joined."""
    pair_column: str | None = None
    """The column with the second text of each pair, or "none" for single texts."""
    label_column: str | None = None
    """The column of labels. Several are the levels of a label, as in department,class, or one
    0/1 column per label."""
    extra_columns: str | None = None
    """Columns of numbers, dates or categories to use beside the text, as in price,channel."""
    group_column: str | None = None
    """Rows with the same value here, such as one customer's, stay on one side of every split."""
    positive_label: str | None = None
    """Of two classes, the one that F1 is about."""
    task: TaskName | None = None
    """One label per row, several labels per row, or a number."""
    sheet: str | None = None
    """The sheet of a workbook, by name or by number from 1."""
    encoding: str | None = None
    """The encoding of a text file, such as utf-8, gbk or cp1252."""
    delimiter: str | None = None
    """What separates the columns of a text file: a character, "tab", "space" or "none"."""

    @field_validator("extra_columns", mode="before")
    @classmethod
    def _takes_a_list(cls, value: object) -> object:
        return ",".join(map(str, value)) or None if isinstance(value, list | tuple) else value
