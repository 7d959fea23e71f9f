"""The list of labels that `--labels` gives, and the words that stand for each label."""

import csv
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from padless.data import names
from padless.data.cells import as_text
from padless.data.formats.file import File, file_at
from padless.data.formats.text import open_text
from padless.data.labels.parsing import label_key
from padless.data.options import ReadOptions
from padless.data.sources.opening import open_source
from padless.data.table import Request, listed
from padless.errors import UserError

GivenLabels = str | os.PathLike[str] | Sequence[str] | Mapping[str, str]

_TABLES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods", ".parquet", ".jsonl")
_FILE_NAME = re.compile(r"[^,]*\.(txt|csv|tsv|json|md|xlsx?|ods)", re.IGNORECASE)
_BULLET = re.compile(r"([-*•]\s+|\d+[.)]\s+|\d+、\s*)(?=\S)")
# Between a label and its description. Labels have the doubtful ones too, as in "Food, drink".
_SURE_MARKS = ("\t", r":\s|：|\s[-–—=|]+\s|——|\s{2,}|\u3000")
_DOUBTFUL_MARKS = (r"[:=|]", r"[,，;；]")
# A first word that is a whole label, as `card_arrival`, `CardArrival`, `A1` and `体育` are.
_ONE_WORD = re.compile(r"\S*(_|[a-z][A-Z]|[A-Za-z]\d|[\u4e00-\u9fff])\S*")
_RUNS_ON = re.compile(r"\S*[_\u4e00-\u9fff]\S* |(\S+ ){4}")
_NAME_HEADING = re.compile(
    r"(label|class|category|intent|topic|tag)?(name)?s?|classes|categories"
    r"|(标签|类别|分类|意图|主题)?名?称?"
)
_DESCRIPTION_HEADING = re.compile(r"descriptions?|desc|definition|meaning|.*(描述|说明|定义|含义)")
_CODE = re.compile(
    r"[\W\d]*|[a-z]|[a-z]{1,2} ?\d[\d .]*[a-z]?|\d+ ?[a-z]|yes|no|true|false|是|否"
    r"|(label|class|cat|category|topic|intent|type|cluster|group|code|类别?|标签)( ?\d+| [a-z])"
)


def read_label_names(given: GivenLabels) -> dict[str, str]:
    """Each label's description, which may be empty, from a file, `a,b,c`, a list or a mapping."""
    source = "--labels"
    if isinstance(given, Mapping):
        rows: Iterable[Sequence[object]] = given.items()
    elif not isinstance(given, str | os.PathLike):
        rows = [(label, "") for label in given]
    elif os.path.isfile(path := os.path.expanduser(given)):  # noqa: PTH111, PTH113 (they can raise)
        source, rows = f"--labels {path}", _read_file(file_at(Path(path)))
    elif _FILE_NAME.fullmatch(path) or len(items := re.split("[,，、]", os.fspath(given))) < 2:
        raise UserError(
            f"--labels: there is no file {path[:200]!r}. Give a file with a label on each line, "
            "or the labels joined by commas, as in --labels billing,delivery,other."
        )
    else:
        rows = [(item, "") for item in items]
    found: dict[str, tuple[str, str]] = {}
    for label, description in (map(as_text, row) for row in rows):
        if label:
            spelling, earlier = found.get(label_key(label), (label, ""))
            found[label_key(label)] = spelling, earlier or description
    if len(found) < 2:
        only = f"only {listed(label for label, _ in found.values())}" if found else "no label"
        raise UserError(f"{source} has {only}. Give at least two: in a file, one on each line.")
    return dict(found.values())


def name_texts(labels: Sequence[str], descriptions: Mapping[str, str]) -> tuple[str, ...]:
    """The words to encode for each label. A code such as `A1` with no description has none."""
    both = ((_words_of(label), descriptions.get(label, "")) for label in labels)
    return tuple(": ".join(filter(None, parts)) for parts in both)


def _words_of(label: str) -> str:
    if " " not in label:
        label = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[-.]", " ", label)
    words = " ".join(label.replace("_", " ").lower().split())
    return "" if _CODE.fullmatch(words) else words


def _read_file(file: File) -> list[Sequence[object]]:
    if file.suffix in _TABLES:
        with open_source(file.name, Request(ReadOptions(), labelled=False)) as parts:
            table = next(iter(parts.values()))()
            rows = [[*map(as_text, cells or ())] for _, cells in table.rows()]
        return _from_table([table.columns, *rows] if table.named else rows)
    text = list(open_text(file, _encoding_of(file)).lines())
    if file.suffix == ".json":
        return _from_json("".join(text), file.name)
    lines = [*filter(None, map(as_text, text))]
    if len(lines) == 1:
        return [(label, "") for label in re.split("[,，、;；\t]", lines[0])]
    if file.suffix in (".csv", ".tsv"):
        delimiter = max("\t,;", key=lambda mark: sum(mark in line for line in lines))
        return _from_table([[*map(as_text, row)] for row in csv.reader(text, delimiter=delimiter)])
    if all(map(_BULLET.match, lines)):
        lines = [_BULLET.sub("", line, count=1) for line in lines]
    return _from_table(_split_lines(lines))


def _encoding_of(file: File) -> str | None:
    """A few words are too few to guess from, but little else passes for UTF-8 or GB2312."""
    for strict, encoding in (("utf-8", "utf-8"), ("gb2312", "gbk")):
        with file.open() as content, suppress(UnicodeDecodeError):
            content.read().decode(strict)
            return encoding
    return None


def _from_json(text: str, name: str) -> list[Sequence[object]]:
    try:
        content = json.loads(text)
    except ValueError as error:
        raise UserError(f"--labels {name} is not JSON: {error}. Correct it.") from None
    if isinstance(content, dict):
        # Numbers as the values are the labels' indexes, as in `label2id`.
        return [(k, v if isinstance(v, str) else "") for k, v in content.items()]
    items = content if isinstance(content, list) else []
    if items and all(isinstance(item, dict) for item in items):
        keys = list(items[0])
        return _from_table([keys, *([as_text(item.get(k)) for k in keys] for item in items)])
    return [(item, "") for item in items]


def _split_lines(lines: list[str]) -> list[list[str]]:
    """Part each label from its description, at the likely mark that the most lines have."""
    readings = [[[line] for line in lines]]
    for mark in (*_SURE_MARKS, *_DOUBTFUL_MARKS, " "):
        rows = [[*map(str.strip, re.split(mark, line, maxsplit=1))] for line in lines]
        labels = [row[0] for row in rows if len(row) > 1]
        is_usual = 2 * len(labels) > len(rows)
        if mark == " ":
            is_likely = all(len(line.split()) > 3 for line in lines) or all(
                "_" in label or (is_usual and _ONE_WORD.fullmatch(label)) for label in labels
            )
        else:
            # Then the mark lies inside the descriptions.
            is_late = 2 * sum(bool(_RUNS_ON.match(label)) for label in labels) > len(labels)
            is_likely = mark == "\t" or (not is_late and (is_usual or mark in _SURE_MARKS))
        if is_likely and len({row[0] for row in rows}) == len(set(lines)):
            readings.append(rows)
    return max(readings, key=lambda rows: sum(map(len, rows)))


def _from_table(rows: list[list[str]]) -> list[Sequence[object]]:
    """Labels and descriptions: under their headings, or else in the first two columns."""
    rows = [row for row in rows if any(row)]
    filled = sorted({at for row in rows for at, cell in enumerate(row) if cell})
    keys = [names.key(cell) for cell in rows[0]] if rows else []
    label = [at for at, key in enumerate(keys) if key and _NAME_HEADING.fullmatch(key)]
    described = [at for at, key in enumerate(keys) if _DESCRIPTION_HEADING.fullmatch(key)]
    # In a plain list, "name" or "topic" may well be a label.
    says_label = label and keys[label[0]] not in ("name", "topic", "class", "tag")
    if described or says_label or (label and len(filled) > 2):
        numbers = [at for at, key in enumerate(keys) if names.is_id_or_date(key)]
        rest = [at for at in filled if at not in (*described, *numbers)] or filled
        first = (label or rest)[0]
        filled, rows = [first, *(at for at in (*described, *rest) if at != first)], rows[1:]
    cells = ([row[at] if at < len(row) else "" for at in filled] for row in rows)
    return [[*row, ""][:2] for row in cells]
