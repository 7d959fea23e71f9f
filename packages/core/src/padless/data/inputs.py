"""Rows to predict: every one, in order, a chunk at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from padless.data.examples import Source
from padless.data.options import ReadOptions
from padless.data.schema import Schema
from padless.data.splits import _table


@dataclass(frozen=True)
class Chunk:
    rows: list[list[Any]]
    texts: list[str]
    text_pairs: list[str] | None


@dataclass(frozen=True)
class Inputs:
    columns: list[str]
    total: int | None
    _rows: Iterator[list[Any]]
    _text: int
    _pair: int | None

    def chunks(self, rows: int = 2048) -> Iterator[Chunk]:
        while chunk := list(islice(self._rows, rows)):
            pairs = None if self._pair is None else [row[self._pair] for row in chunk]
            yield Chunk(chunk, [row[self._text] for row in chunk], pairs)


@contextmanager
def open_inputs(data: Source, options: ReadOptions, schema: Schema) -> Iterator[Inputs]:
    names, rows = _table(data)
    text = names.index(schema.text_column) if schema.text_column in names else 0
    pair = names.index(str(schema.pair_column)) if schema.pairs else None
    yield Inputs(names, len(rows), iter(rows), text, pair)
