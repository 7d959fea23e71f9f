"""Recognising a tool's export, or chat rows, by the columns, whatever the file's format."""

from dataclasses import replace

from padless.data.annotations.answers import Annotation, Records, ToolExport
from padless.data.annotations.argilla import read_argilla
from padless.data.annotations.doccano import read_doccano
from padless.data.annotations.label_studio import read_label_studio
from padless.data.annotations.prodigy import read_prodigy
from padless.data.columns.fields import chat_turns
from padless.data.columns.profiles import Column
from padless.data.labels.literals import not_classification
from padless.data.table import Request, Table, counted


def read_export(table: Table, columns: list[Column], request: Request) -> ToolExport | None:
    records = Records(table.source, {c.name: c for c in columns if not c.path}, request)
    # Each gives None for a table that is not its tool's.
    readers = (read_label_studio, read_argilla, read_prodigy, read_doccano, _read_chats)
    return next(filter(None, (read(records) for read in readers)), None)


def _read_chats(records: Records) -> ToolExport | None:
    """Accept rows that hold chats, unless the replies are free text and not labels."""
    name = next((n for n in records.columns if any(map(chat_turns, records.sample(n)[:50]))), None)
    if name is None:
        return None
    chats = [chat_turns(cell) for cell in records.columns[name].cells]
    last = [turns[-1][1] for turns in chats if turns and turns[-1][0] == "assistant"]
    replies = Column("label", 0, last)
    is_prose = replies.length > 40 and not replies.is_categorical
    if is_prose and not records.request.options.label_column and not records.has("label"):
        raise not_classification(records.source, "chats whose replies are free text")
    long = sum(sum(role == "assistant" for role, _ in turns[:-1]) > 0 for turns in chats)
    warning = f"only the last exchange is read of {counted(long)} with a longer chat."
    found = [Annotation(row, row, record) for row, record in records]
    return ToolExport("chat rows", found, warnings=(warning,) if long else ())


def table_of(export: ToolExport, table: Table) -> tuple[Table, list[list[object]]]:
    """The export with a row for each annotation, and its cells by column."""
    rows = [annotation.cells for annotation in export.annotations]
    header = list(dict.fromkeys(name for row in rows for name in row))
    table = replace(
        table,
        format=f"{export.name}, {table.format}",
        columns=header,
        warnings=(*table.warnings, *export.warnings),
        answers=export.labels,
        bookkeeping=table.bookkeeping | export.bookkeeping,
    )
    return table, [[row.get(name) for row in rows] for name in header]
