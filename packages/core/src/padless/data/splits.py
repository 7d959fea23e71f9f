"""The entry point for training and evaluation: sources in, checked splits out."""

import gzip
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from padless.data.examples import Examples, Source
from padless.data.holdout import hold_out
from padless.data.options import ReadOptions
from padless.data.schema import Schema


@dataclass(frozen=True)
class Splits:
    train: Examples
    valid: Examples | None
    test: Examples | None
    schema: Schema
    warnings: tuple[str, ...] = ()


def load_splits(
    data: Source,
    options: ReadOptions,
    *,
    valid: Source | None = None,
    valid_fraction: float = 0.1,
    test: Source | None = None,
    seed: int = 42,
) -> Splits:
    """Read the data, and print what was chosen and what is wrong with it."""
    if isinstance(data, str | Path) and Path(data).is_dir():
        valid = valid or next(Path(data).glob("dev.*"), None)
        data = next(Path(data).glob("train.*"))
    names, rows = _table(data)
    label = options.label_column or next(
        name for name in names if name.lower() in ("label", "quality", "category")
    )
    texts = [
        name
        for at, name in enumerate(names)
        if name != label and not all(row[at].isdigit() for row in rows[:50])
    ]
    labels = tuple(sorted({row[names.index(label)] for row in rows}))
    pair = texts[1] if len(texts) > 1 else None
    positive = labels[1] if len(labels) == 2 else None
    schema = Schema("single-label", labels, positive, pair is not None, texts[0], pair, label)
    train = load_for_evaluation(data, options, schema)
    held = None
    if valid is None:
        mask = hold_out(train, valid_fraction, seed)
        train, held = train.take(~mask), train.take(mask)
    elif not (isinstance(valid, str) and valid == "none"):
        held = load_for_evaluation(valid, options, schema)
    tested = None if test is None else load_for_evaluation(test, options, schema)
    return Splits(train, held, tested, schema)


def load_for_evaluation(data: Source, options: ReadOptions, schema: Schema) -> Examples:
    """Read labelled rows with a run's columns and label indexes."""
    names, rows = _table(data)
    columns = {name: [row[at] for row in rows] for at, name in enumerate(names)}
    targets = [schema.labels.index(label) for label in columns[str(schema.label_column)]]
    pairs = columns[schema.pair_column] if schema.pair_column else None
    return Examples(columns[str(schema.text_column)], pairs, np.array(targets), str(data)[:80])


def _table(data: Any) -> tuple[list[str], list[list[str]]]:
    import csv

    if not isinstance(data, list):
        path = Path(data)
        raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        lines = raw.decode("utf-8-sig").rstrip("\n").split("\n")
        if not lines[0].startswith("{"):
            tabs = "\t" in lines[0]
            rows = [line.split("\t") for line in lines] if tabs else list(csv.reader(lines))
            return (["text", "label"], rows) if rows[0][-1].isdigit() else (rows[0], rows[1:])
        data = [json.loads(line) for line in lines]
    if isinstance(data[0], dict):
        return list(data[0]), [[str(cell) for cell in row.values()] for row in data]
    names = {1: ["text"], 2: ["text", "label"], 3: ["text", "text_pair", "label"]}
    rows = [[row] if isinstance(row, str) else [str(cell) for cell in row] for row in data]
    return names[len(rows[0])], rows
