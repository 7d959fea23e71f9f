"""Texts in one file and their labels in another, line for line."""

import re
from functools import partial

from padless.data import names
from padless.data.formats.file import File, unpacked_name
from padless.data.formats.text import open_text
from padless.data.sources.trees import Tree
from padless.data.table import WHOLE, Parts, Request, Row, Table, counted
from padless.errors import UserError

_TEXTS = re.compile(r"texts?|sentences?|sents?|docs?|documents|inputs?|data|src|seq|in|x|文本")
_LABELS = re.compile(r"labels?|lbl|targets?|y|标签")
_NAMES = re.compile(r"(mapping|classes|class|label_?(names|map(ping)?)|id2label)\.(txt|tsv|csv)")
_TABLES = re.compile(r"\.(csv|tsv|jsonl?|parquet|arrow|xlsx?|np[yz]|pkl|pt|py)")


def read_parallel_files(tree: Tree, request: Request) -> Parts:
    """Pair up files such as `train_text.txt` and `train_labels.txt`. Empty if there are none."""
    texts: dict[tuple[str, ...], File] = {}
    labels: dict[tuple[str, ...], File] = {}
    for name, file in tree.files.items():
        words = [word for word in names.words(unpacked_name(name).name) if word != "txt"]
        rest = tuple(w for w in words if not (_TEXTS.fullmatch(w) or _LABELS.fullmatch(w)))
        if _TABLES.fullmatch(file.suffix) or len(rest) > 3:
            continue
        if any(map(_LABELS.fullmatch, words)):
            labels[rest] = file
        elif len(rest) < len(words) or (names.split_of(name) and rest not in texts):
            texts[rest] = file
    # A file that has no label twice is a list of the classes.
    paired = [rest for rest in texts if rest in labels and _repeats(labels[rest], request)]
    splits = {names.split_of(" ".join(rest)) or WHOLE: rest for rest in paired}
    if len(splits) < len(paired) or (WHOLE in splits and len(splits) > 1):
        raise UserError(f"{tree.name} has several files of labels. Keep one for each split.")
    # A small split may have each label once, and a test split none.
    for rest in texts if "train" in splits else ():
        if split := names.split_of(" ".join(rest)):
            splits.setdefault(split, rest)
    class_names = next((f for name, f in tree.files.items() if _NAMES.fullmatch(name)), None)
    return {
        split: partial(_read, texts[rest], labels.get(rest), class_names, request)
        for split, rest in splits.items()
    }


def _read(texts: File, labels: File | None, class_names: File | None, request: Request) -> Table:
    lines, warnings = _lines(texts, request)
    columns, how = {"text": lines}, "a text on each line"
    if labels:
        given, more = _lines(labels, request)
        align_lines(lines, given, texts.name, labels.name)
        known = _class_names(class_names, request) if class_names else {}
        is_named = bool(known) and set(given) - {"", "-1"} <= known.keys()
        columns["label"] = [known.get(label, "") for label in given] if is_named else given
        how += f", labels in {unpacked_name(labels.name).name}"
        warnings += more
    rows: list[Row] = list(enumerate(map(list, zip(*columns.values(), strict=True)), 1))
    return Table(texts.name, how, list(columns), rows.__iter__, unit="line", warnings=warnings)


def align_lines(first: list[str], second: list[str], name: object, other_name: object) -> None:
    """Drop the longer file's blank last lines, in place. Refuse files that still differ."""
    while len(first) != len(second) and not max(first, second, key=len)[-1]:
        max(first, second, key=len).pop()
    if len(first) != len(second):
        raise UserError(
            f"{name} has {counted(len(first), 'line')}, but {other_name} has {len(second):,}. "
            "They must match line for line."
        )


def _class_names(file: File, request: Request) -> dict[str, str]:
    """Read class names by number, from lines of both in either order, or of names from 0 on."""
    lines = list(filter(None, _lines(file, request)[0]))
    for pattern in (r"(?P<n>\d+)[\s,:]+(?P<name>[^\t]+).*", r"(?P<name>.+?)[\t,:]\s*(?P<n>\d+)"):
        matches = [match for line in lines if (match := re.fullmatch(pattern, line))]
        if len(matches) == len(lines):
            return {match["n"]: match["name"] for match in matches}
    return {str(at): name for at, name in enumerate(lines)}


def _repeats(file: File, request: Request) -> bool:
    lines = list(filter(None, _lines(file, request)[0]))
    return len(set(lines)) < len(lines)


def _lines(file: File, request: Request) -> tuple[list[str], tuple[str, ...]]:
    text = open_text(file, request.options.encoding)
    return [line.strip() for line in text.lines()], text.warnings
