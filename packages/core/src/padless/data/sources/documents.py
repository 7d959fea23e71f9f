"""Texts that are labelled by where they lie: in a folder, or a file, for each class."""

import re
from collections.abc import Iterator

from padless.data.formats.file import File, unpacked_name
from padless.data.formats.text import choose_encoding
from padless.data.limits import ROW_CHARACTERS
from padless.data.sources.trees import Tree
from padless.data.table import Request, Row, Table, counted, listed
from padless.errors import UserError

_NO_CLASS = ("unsup", "unsupervised", "unlabeled", "unlabelled", "未标注")
_NOT_TEXT = re.compile(
    r"/readme(\.\w+)?$|\.(jpe?g|png|gif|bmp|webp|wav|mp[34]|pdf|docx?|zip|pkl|npy|pt|bin|feat)$",
    re.IGNORECASE,
)


def class_folders(tree: Tree) -> dict[str, Tree]:
    return {name: inner for name, inner in tree.folders.items() if name.lower() not in _NO_CLASS}


def read_documents(tree: Tree, loose: dict[str, File], request: Request) -> Table:
    """A table with a row for each file, labelled by its folder if there are folders.

    `loose` are the data files beside those folders: they have no label, but can be predicted.
    """
    classes = class_folders(tree)
    found = [
        (f"{label}/{name}", file, label)
        for label, folder in classes.items()
        for name, file in folder.walk()
    ] or [(name, file, "") for name, file in tree.files.items()]
    if classes and not request.labelled:
        found[:0] = [(name, file, "") for name, file in loose.items()]
    texts = [(name, file, label) for name, file, label in found if not _NOT_TEXT.search(f"/{name}")]
    warnings = []
    if len(texts) < len(found):
        kept = {name for name, _, _ in texts}
        others = [name for name, _, _ in found if name not in kept]
        warnings.append(f"left out {counted(len(others), 'file')} of no text: {listed(others)}.")
    if classes and loose and request.labelled:
        warnings.append(f"left out {counted(len(loose), 'file')} in no class: {listed(loose)}.")
    how = "a folder for each class" if classes else "a text in each file"
    if unlabelled := [name for name in tree.folders if name not in classes]:
        how += f", without the unlabelled {listed(unlabelled)}"
    width = 3 if classes else 2

    def rows() -> Iterator[Row]:
        table.repairs.clear()
        for number, (name, file, label) in enumerate(texts, 1):
            text, in_doubt = _content(file, request.options.encoding)
            if in_doubt:
                table.repairs["the encoding of some files is in doubt; give --encoding"].add(number)
            yield number, [name, text, label][:width]

    columns = ["file", "text", "label"][:width]
    table = Table(tree.name, how, columns, rows, True, "file", len(texts), {}, tuple(warnings))
    return table


def _content(file: File, encoding: str | None) -> tuple[str, bool]:
    """A file's text, and whether decoding it took a guess or lost a byte."""
    content = file.head(4 * ROW_CHARACTERS + 1)
    if len(content) > 4 * ROW_CHARACTERS:
        raise UserError(f"{file.name}: a text may have at most {ROW_CHARACTERS:,} characters.")
    encoding, sure = choose_encoding(file, encoding)
    text = content.decode(encoding, errors="replace")
    return text, not sure or text.count("\ufffd") > content.count("\ufffd".encode())


def read_class_files(source: str, tables: dict[str, Table]) -> Table:
    """One table from files of lines that are named for their class: `pos.txt`, `polarity.pos`."""
    paths = [unpacked_name(name) for name in tables]
    by_stem = len({path.stem for path in paths}) == len(paths)
    labels = [path.stem if by_stem else path.suffix[1:] for path in paths]

    def rows() -> Iterator[Row]:
        for label, table in zip(labels, tables.values(), strict=True):
            for line, cells in table.rows():
                if cells is None or str(cells[0]).strip():
                    yield line, cells and [cells[0], label]

    warnings = tuple(warning for table in tables.values() for warning in table.warnings)
    how = f"a file for each class ({listed(tables)}), a text on each line"
    return Table(source, how, ["text", "label"], rows, unit="line", warnings=warnings)
