"""Choosing a file's format by its content first, since extensions are often wrong."""

import re
import zipfile
from functools import partial

from padless.data.formats.arrow import read_arrow, read_parquet
from padless.data.formats.conll import read_conll
from padless.data.formats.delimited import read_delimited
from padless.data.formats.fasttext import is_fasttext, read_fasttext
from padless.data.formats.file import File
from padless.data.formats.json_files import is_json, read_json
from padless.data.formats.rasa import is_rasa, read_rasa
from padless.data.formats.sheets import read_workbook
from padless.data.formats.text import open_text
from padless.data.table import WHOLE, Parts, Request
from padless.errors import UserError

_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_SAVE_AS = "Save the rows as CSV, JSON Lines or Parquet."
_REFUSED = {
    rb"\x80[\x02-\x05]": f"is a Python pickle, which can run code and is never read. {_SAVE_AS}",
    rb"version https://git-lfs": "is a Git LFS pointer, not the data. Run `git lfs pull`.",
    rb"Rar!\x1a|7z\xbc\xaf|\x28\xb5\x2f\xfd": "is a RAR, 7z or Zstandard archive. Unpack it first.",
    rb"%PDF-": f"is a PDF. {_SAVE_AS}",
    rb"SQLite format": f"is an SQLite database. {_SAVE_AS}",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|\?xml|table)": (
        "is HTML or XML: perhaps a web page that was saved in place of the data, or an export "
        "that only Excel reads. Download it again, or save it from Excel as xlsx or CSV."
    ),
}


def read_file(file: File, request: Request) -> Parts:
    start = file.head(512)
    if start.startswith(b"PAR1") and not start[4:8].isalnum():
        return {WHOLE: partial(read_parquet, file)}
    if start.startswith((b"ARROW1\0", b"\xff\xff\xff\xff")):
        return {WHOLE: partial(read_arrow, file)}
    if start.startswith((b"PK\x03\x04", _OLD_OFFICE)):
        return read_workbook(file, request)
    if file.suffix in (".pkl", ".pickle"):
        start = b"\x80\x04"
    for magic, reason in _REFUSED.items():
        if re.match(magic, start):
            raise UserError(f"{file.name} {reason}")
    text = open_text(file, request.options.encoding)
    sample = text.sample()
    if request.options.delimiter is None and any(map(str.strip, sample)):
        if is_json(text, sample):
            return read_json(text, request)
        if file.suffix not in (".csv", ".tsv") and is_rasa("".join(sample)):
            return {WHOLE: partial(read_rasa, text)}
        if file.suffix in (".yml", ".yaml"):
            raise UserError(
                f"{file.name} is YAML with no `nlu:` examples, as Rasa's stories, rules and domain "
                f"are. Name the file of intents. For other data: {_SAVE_AS}"
            )
        if is_fasttext(sample):
            return {WHOLE: partial(read_fasttext, text)}
    return {WHOLE: lambda: read_conll(text, sample, request) or read_delimited(text, request)}


def is_archive(file: File) -> bool:
    """Whether it is a tar file, or a zip file that is no workbook."""
    start = file.head(512)
    if not start.startswith(b"PK\x03\x04"):
        return start[257:263] in (b"ustar\0", b"ustar ")
    with file.open() as content, zipfile.ZipFile(content) as archive:
        return not {"[Content_Types].xml", "mimetype"} & set(archive.namelist())
