"""Recognising a tool's export by its columns, whatever file format it came in."""

from padless.data.annotations.chat import read_chats
from padless.data.annotations.doccano import read_doccano
from padless.data.annotations.export import Export, Records
from padless.data.annotations.label_studio import read_label_studio
from padless.data.annotations.prodigy import read_prodigy
from padless.data.columns.profiles import Column
from padless.data.table import Request, Table

# Each gives None for a table that is not its tool's.
_READERS = (read_label_studio, read_prodigy, read_doccano, read_chats)


def read_export(table: Table, columns: list[Column], request: Request) -> Export | None:
    records = Records(table.source, {c.name: c for c in columns if not c.path}, request)
    return next(filter(None, (read(records) for read in _READERS)), None)
