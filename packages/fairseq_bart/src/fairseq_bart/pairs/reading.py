"""Read pairs from any table that the core reads, or from fairseq's parallel files."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from fairseq_bart.pairs.columns import PairOptions, choose_pair, text_columns
from padless import UserError
from padless.classify.inputs import Inputs
from padless.data.cells import as_text, error_in
from padless.data.columns.lookup import Lookup
from padless.data.columns.profiles import columns_of
from padless.data.examples import Examples, Source
from padless.data.formats.file import file_at
from padless.data.formats.text import open_text
from padless.data.names import split_of
from padless.data.rows import by_cause, gather, left_out_warnings
from padless.data.sources.opening import open_source
from padless.data.sources.parallel import align_lines
from padless.data.split_columns import NO_SPLIT, split_by_columns
from padless.data.table import WHOLE, Parts, Places, Request, Row, Table, counted, joined, listed
from padless.notices import chose, note

PARALLEL = {".source": ".target", ".src": ".tgt"}


@dataclass(frozen=True)
class Pairs:
    name: str
    sources: list[str]
    targets: list[str]
    lines: list[int]
    columns: tuple[str, str]
    warnings: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.sources)

    def take(self, rows: Iterable[int]) -> "Pairs":
        kept = [(self.sources[row], self.targets[row], self.lines[row]) for row in rows]
        sources, targets, lines = map(list, zip(*kept, strict=True))
        return replace(self, sources=sources, targets=targets, lines=lines)

    def spread(self, count: int) -> "Pairs":
        """At most `count` pairs, evenly spaced."""
        count = min(count, len(self))
        return self.take(at * len(self) // count for at in range(count))

    def split(self, count: int, seed: int) -> tuple["Pairs", "Pairs"]:
        """Split into the rest and about `count` pairs. Near-duplicate sources stay together."""
        units = Examples(Inputs(self.sources), np.zeros(len(self))).units().tolist()
        # Each set of near-duplicates goes by its first source in sorted order.
        first = dict(sorted(zip(units, self.sources, strict=True), reverse=True))
        distinct = sorted(first.values())
        if len(distinct) < 2:
            raise UserError(f"{self.name} has too few pairs to hold any out. Give --valid none.")
        count = min(max(round(count * len(distinct) / len(self)), 1), len(distinct) - 1)
        held = {
            distinct[at] for at in np.random.default_rng(seed).permutation(len(distinct))[:count]
        }
        apart = np.array([first[unit] in held for unit in units])
        return self.take(np.flatnonzero(~apart)), self.take(np.flatnonzero(apart))

    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps([self.sources, self.targets]).encode()).hexdigest()


@contextmanager
def open_pairs(data: Source, request: Request) -> Iterator[Parts]:
    """The data's tables by split."""
    path = Path(data).expanduser() if isinstance(data, str | os.PathLike) else None
    if path and (parts := _parallel_parts(path, request)):
        yield parts
        return
    with open_source(data, request) as whole:
        parts, marked_by = split_by_columns(whole, request)
        parts = {split: opener for split, opener in parts.items() if split != NO_SPLIT}
        if marked_by:
            chose(
                "Splits",
                joined(list(parts)),
                "--valid or --test",
                f"as marked in {listed(marked_by)}",
            )
        yield parts


def read_pairs(
    table: Table, options: PairOptions, request: Request, like: tuple[str, ...] = ()
) -> Pairs:
    """Read a table's pairs. `like` are the training data's columns, to use if it has them."""
    lines, cells, left_out = gather(table)
    lookup = Lookup(table, columns_of(table.columns, cells), request)
    known = [column for name in like if (column := lookup.remembered_text(name))]
    if like and table.named and not like[0].startswith("column "):
        # The flags were meant for the training data.
        options = options.model_copy(update={"source_column": None, "target_column": None})
    source, target = known if len(known) == 2 else choose_pair(lookup, options)
    texts = [list(map(as_text, column.cells)) for column in (source, target)]
    filled = np.array([list(map(bool, side)) for side in texts])
    is_header = np.array([pair == (source.name, target.name) for pair in zip(*texts, strict=True)])
    kept = filled.all(axis=0) & ~is_header
    if not kept.any():
        raise UserError(
            f"No row of {table.source} has text in both {listed((source.name, target.name))}. "
            "Name other columns with --source-column and --target-column."
        )
    left_out["that repeat the header"] = Places(lines[is_header].tolist())
    sides = [column.parts or (column,) for column in (source, target)]
    is_row = filled[0] | filled[1]
    for row in np.flatnonzero(~is_row).tolist():
        is_row[row] = any(error_in(part.cells[row]) for side in sides for part in side)
    causes = by_cause("source", ~filled[0] & is_row, sides[0])
    causes |= by_cause("target", filled[0] & ~filled[1], sides[1])
    left_out |= {why: Places(lines[mask].tolist()) for why, mask in causes.items()}
    note(f"{counted(int(kept.sum()), 'pair')} from {table.source} ({table.format})")
    warnings = table.all_warnings() + left_out_warnings(table, left_out)
    if len(known) < 2:
        for role, column in (("source", source), ("target", target)):
            if not getattr(options, f"{role}_column"):
                chose(f"{role.capitalize()} column", column.name, f"--{role}-column")
        read = {part for column in (source, target) for part in column.parts or (column,)}
        unused = [c.name for c in text_columns(lookup) if c not in read and not c.is_choice]
        if unused and not options.source_column:
            warnings.append(
                f"{table.source}: the model does not read {listed(unused)}. To join columns, give "
                "--source-column their names with commas between them."
            )
    names = source.name, target.name
    pairs = Pairs(table.source, texts[0], texts[1], lines.tolist(), names, tuple(warnings))
    return pairs.take(np.flatnonzero(kept))


def parallel_files(path: Path) -> list[tuple[Path, Path]]:
    """Find parallel files, given a folder, one of the two, or their name without its ending."""
    if os.path.isdir(path):  # noqa: PTH112 (pathlib's raises for long names)
        return [
            (file, file.with_suffix(PARALLEL[file.suffix]))
            for file in sorted(path.iterdir())
            if file.suffix in PARALLEL and file.with_suffix(PARALLEL[file.suffix]).is_file()
        ]
    is_half = any(path.suffix in endings for endings in PARALLEL.items())
    if not is_half and os.path.exists(path):  # noqa: PTH110
        return []
    stem = path.with_suffix("") if is_half else path
    found = [
        (Path(f"{stem}{first}"), Path(f"{stem}{second}")) for first, second in PARALLEL.items()
    ]
    return [files for files in found if any(map(os.path.isfile, files))]


def _parallel_parts(path: Path, request: Request) -> Parts:
    found = parallel_files(path)
    splits = [WHOLE] if len(found) == 1 else [split_of(files[0].stem) for files in found]
    if None in splits or len(set(splits)) < len(splits):
        names = listed(files[0].name for files in found)
        raise UserError(
            f"{path} holds {names}. Name one, and give the others as --valid or --test."
        )
    return {
        str(split): partial(_read_parallel, *files, request)
        for split, files in zip(splits, found, strict=True)
    }


def _read_parallel(source: Path, target: Path, request: Request) -> Table:
    if missing := [path for path in (source, target) if not path.is_file()]:
        raise UserError(f"There is no {missing[0]}, the other half of the pairs. Put it there.")
    texts = [open_text(file_at(path), request.options.encoding) for path in (source, target)]
    first, second = ([line.strip() for line in text.lines()] for text in texts)
    align_lines(first, second, source, target)
    rows: list[Row] = list(enumerate(zip(first, second, strict=True), 1))
    warnings = texts[0].warnings + texts[1].warnings
    how = f"line for line with {target.name}"
    return Table(
        str(source), how, ["source", "target"], rows.__iter__, unit="line", warnings=warnings
    )
