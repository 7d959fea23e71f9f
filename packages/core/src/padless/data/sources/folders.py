"""What a folder or an archive holds: splits, classes, shards or one file of data."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from padless.data import names
from padless.data.formats import conll, fasttext, rasa
from padless.data.formats.detect import read_file
from padless.data.formats.file import File, unpacked_name
from padless.data.sources.documents import class_folders, read_class_files, read_documents
from padless.data.sources.parallel import read_parallel_files
from padless.data.sources.trees import Tree
from padless.data.table import WHOLE, Parts, Request, Row, Table, listed
from padless.errors import UserError

_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".arrow", ".xlsx", ".xls")
_OTHERS = (".txt", ".ods", ".xlsb", ".feather", ".tab", ".dat", ".data")
DATA_SUFFIXES = (*_TABLES, *_OTHERS, *conll.SUFFIXES)
_ABOUT_THE_DATA = re.compile(
    r"(readme|licen[cs]e|citation|changelog|dataset_infos?|dataset_dict|urls?_\w+|vocab\w*"
    r"|stop_?words|class(es)?|labels?|sample_?submission|requirements|说明)(\.|$)",
    re.IGNORECASE,
)
_SHARD = re.compile(r"[-_.]\d+-of-\d+(-[0-9a-f]+)?|(?<=part)[-_.]?\d+|^\d+(?=\.|$)")
_FLAGS = {"train": "Name the one that you mean", "valid": "Choose with --valid"}


class SeveralFiles(UserError):
    """More than one file could be a split."""


def read_tree(tree: Tree, request: Request) -> Parts:
    if "state.json" in tree.files and "dataset_info.json" in tree.files:
        return {WHOLE: partial(_read_shards, tree.name, _saved_dataset(tree), request)}
    # A Rasa project keeps its examples in `data`, beside code and tests.
    if "domain.yml" in tree.files and "data" in tree.folders:
        intents = [file for _, file in tree.folders["data"].walk() if _is_rasa(file)]
        return {WHOLE: partial(_read_shards, tree.folders["data"].name, intents, request)}
    if parallel := read_parallel_files(tree, request):
        return parallel
    files = {name: file for name, file in tree.files.items() if _is_data(name, file)}
    if splits := _splits(tree, files, request):
        return splits
    if files and all(map(_is_rasa, files.values())):
        return {WHOLE: partial(_read_shards, tree.name, list(files.values()), request)}
    folders = class_folders(tree)
    if len(folders) == 1 and not files and not _holds_documents(next(iter(folders.values()))):
        return read_tree(next(iter(folders.values())), request)
    tables = [name for name, file in files.items() if file.suffix in _TABLES]
    if folders and not tables and all(map(_holds_documents, folders.values())):
        return {WHOLE: partial(read_documents, tree, files, request)}
    if len(files) == 1:
        return read_file(next(iter(files.values())), request)
    if files and _are_shards(list(files)) and (request.needs_labels or tables):
        return {WHOLE: partial(_read_shards, tree.name, list(files.values()), request)}
    is_per_class = any(name.partition(".")[0] in (request.labels or ()) for name in files)
    if files and not tables and not (request.needs_labels or is_per_class):
        return {WHOLE: partial(read_documents, tree, files, request)}
    if 1 < len(files) <= 200 and request.labelled:
        lines = {name: _read_one(file, request) for name, file in files.items()}
        if _are_annotators(lines):
            each = [_with_user(table, name) for name, table in lines.items() if table.columns]
            return {WHOLE: partial(_joined, tree.name, each)}
        if all(len(table.columns) == 1 for table in lines.values()):
            # `license.txt` is taken to be about the data, but may be a class.
            unused = [name for name in tree.files if name.endswith(".txt") and name not in files]
            return {WHOLE: lambda: read_class_files(tree.name, lines).beside(unused)}
    if choices := [*files, *folders]:
        raise UserError(f"{tree.name} holds {listed(choices)}. Name the one that has the data.")
    raise UserError(
        f"{tree.name} holds no data. It needs train and test files, a folder for each class, "
        "or one CSV, TSV, JSON, Parquet or Excel file."
    )


def _is_data(name: str, file: File) -> bool:
    """Whether a file holds data, by an extension that is a format, a split or a class."""
    plain = file.suffix[1:] in ("", "pos", "neg") or file.suffix[1:].isdigit()
    known = file.suffix in DATA_SUFFIXES or plain or names.split_of(file.suffix) is not None
    return not _ABOUT_THE_DATA.match(name) and (known or _is_rasa(file))


def _is_rasa(file: File) -> bool:
    return file.suffix in rasa.SUFFIXES and rasa.is_rasa(file.head(1 << 16).decode(errors="ignore"))


def _are_annotators(tables: dict[str, Table]) -> bool:
    """Whether the files are doccano's: one for each annotator, with the same ids, or `unknown`."""
    filled = [table for table in tables.values() if table.columns]
    columns = [set(table.columns) for table in filled]
    has_ids = all("id" in t.columns or t.format.startswith(fasttext.FORMAT) for t in filled)
    if not (filled and has_ids) or not all(
        "label" in named and named & {"text", "data"} and named == columns[0] for named in columns
    ):
        return False
    if "Comments" in columns[0] or "unknown" in (unpacked_name(name).stem for name in tables):
        return True
    texts: list[set[tuple[str, ...]]] = []
    for table in filled:
        at = [table.columns.index(name) for name in ("id", "text", "data") if name in columns[0]]
        texts.append({tuple(str(cells[n]) for n in at) for _, cells in table.rows() if cells})
    return 2 * len(texts[0] & set().union(*texts[1:])) > len(texts[0])


def _with_user(table: Table, name: str) -> Table:
    """Add the annotator's name. Without ids, as in fastText's format, texts tell the rows apart."""
    added = {"user": name} if "id" in table.columns else {"user": name, "id": "0"}

    def rows() -> Iterator[Row]:
        return ((line, cells and [*cells, *added.values()]) for line, cells in table.rows())

    return replace(table, columns=[*table.columns, *added], rows=rows)


def _holds_documents(folder: Tree) -> bool:
    """Whether this could be one class's folder: texts, and neither tables nor splits."""
    if any(map(names.split_of, folder.folders)) or (folder.folders and not folder.files):
        return False
    files = [(name, file) for name, file in folder.files.items() if not _ABOUT_THE_DATA.match(name)]
    odd = sum(file.suffix in _TABLES or names.split_of(name) == "train" for name, file in files)
    return (not folder.folders and 10 * odd <= len(files)) or len(files) > 20 + 10 * odd


def _splits(tree: Tree, files: dict[str, File], request: Request) -> Parts:
    found: dict[str, list[str]] = {}
    for name in (*files, *tree.folders):
        if split := names.split_of(name):
            found.setdefault(split, []).append(name)
    others = [name for name in class_folders(tree) if not names.split_of(name)]
    # Classes may be called "train" or "test" too, among "bus" and "plane".
    in_files = any(name in files for named in found.values() for name in named)
    if others and not in_files and all(map(_holds_documents, class_folders(tree).values())):
        return {}
    if "train" not in found and len(files) > sum(map(len, found.values())):
        return {}
    strays = [name for name in files if not names.split_of(name)]
    # Among documents to predict, "training feedback.txt" is one more.
    are_texts = not request.labelled and all(file.suffix == ".txt" for file in files.values())
    if strays and are_texts and not any(map(_is_only_a_split, found.get("train", ()))):
        return {}

    def read(split: str) -> Table:
        kinds = {files[name].suffix for name in found[split] if name in files and split == "train"}
        table = _read_split(tree, split, found[split], request)
        return table.beside([name for name in strays if files[name].suffix in kinds])

    return {split: partial(read, split) for split in found}


def _is_only_a_split(name: str) -> bool:
    """Whether the name is a split's and no more: `test.tsv` is, and `test_labels.csv` is not."""
    return len(names.words(name.split(".")[0])) == 1


def _read_split(tree: Tree, split: str, candidates: list[str], request: Request) -> Table:
    if len(candidates) > 1 and set(candidates) <= set(tree.files) and _are_shards(candidates):
        return _read_shards(f"{tree.name}, {split}", [tree.files[c] for c in candidates], request)
    exact = list(filter(_is_only_a_split, candidates))
    if len(exact or candidates) > 1:
        cure = _FLAGS.get(split, "Choose with --test")
        raise SeveralFiles(f"{tree.name} has {listed(exact or candidates)}. {cure}.")
    name = (exact or candidates)[0]
    if name in tree.files:
        table = _read_one(tree.files[name], request)
    else:
        table = next(iter(read_tree(tree.folders[name], request).values()))()
    return table.beside([other for other in candidates if other != name])


def _are_shards(files: list[str]) -> bool:
    return all(map(_SHARD.search, files)) and len({_SHARD.sub("", name) for name in files}) == 1


def _saved_dataset(tree: Tree) -> list[File]:
    """The files of `Dataset.save_to_disk`, without the caches that gather beside them."""
    try:
        with tree.files["state.json"].open() as content:
            return [tree.files[entry["filename"]] for entry in json.load(content)["_data_files"]]
    except (LookupError, ValueError, TypeError):
        raise UserError(f"The saved data set {tree.name} is incomplete. Save it again.") from None


def _read_one(file: File, request: Request) -> Table:
    parts = read_file(file, request)
    if len(parts) > 1:
        raise UserError(f"{file.name} has splits of its own. Name that file, not its folder.")
    return next(iter(parts.values()))()


def _read_shards(source: str, files: list[File], request: Request) -> Table:
    return _joined(source, [_read_one(file, request) for file in files])


def _joined(source: str, tables: list[Table]) -> Table:
    if not tables:
        raise UserError(f"{source} has no rows.")
    first = tables[0]
    for table in islice(tables, 1, None):
        if sorted(table.columns) != sorted(first.columns):
            raise UserError(
                f"{table.source} has the columns {listed(table.columns)}, but {first.source} has "
                f"{listed(first.columns)}. Give the parts the same columns, or name one file."
            )
    if len(tables) == 1:
        return replace(first, source=source)

    def rows() -> Iterator[Row]:
        whole.repairs.clear()
        number = 0
        for table in tables:
            same = table.columns == first.columns
            order = [table.columns.index(column) for column in first.columns]
            for _, cells in table.rows():
                number += 1
                yield number, cells if same or cells is None else [cells[at] for at in order]
            for what, where in table.repairs.items():
                whole.repairs[f"in {table.source}, {what}"] = where

    totals = [table.total for table in tables]
    whole = Table(
        source,
        f"{len(tables)} files of {first.format}",
        first.columns,
        rows,
        first.named,
        total=None if None in totals else sum(total or 0 for total in totals),
        class_names=first.class_names,
        warnings=tuple(warning for table in tables for warning in table.warnings),
    )
    return whole
