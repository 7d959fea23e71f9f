"""The facts that `padless inspect` reports, as JSON and as lines for a terminal."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.console import Console, JustifyMethod, RenderableType
from rich.table import Table

from padless.classify.head import Value
from padless.cli.entities import marked, summarise_entities
from padless.data.checks import class_counts, find_repeats
from padless.data.examples import Examples
from padless.data.language import detect_language
from padless.data.schema import Schema
from padless.data.splits import Splits
from padless.data.table import Places, counted
from padless.notices import format_score, printable

_PREVIEW_ROWS, _PREVIEW_ENTITIES, _SHOWN_CLASSES, _BINS = 5, 8, 30, 8
_LINE_WIDTH, _NAME_WIDTH, _BAR_WIDTH = 110, 34, 30


def summarise(splits: Splits) -> dict[str, Any]:
    """Describe the training rows, and each other split under its name."""
    train, schema = splits.train, splits.schema
    repeats = find_repeats(train, schema)
    lengths = train.inputs.characters()
    summary = {
        **_about(train, "train", splits),
        "task": schema.task,
        "positive_label": schema.positive_label,
        "text_column": schema.text_column,
        "pair_column": schema.pair_column,
        "label_column": schema.label_column,
        "extra_columns": list(schema.extra_columns),
        "language": detect_language(train.texts),
        "preview": [_row(train, row, schema) for row in range(min(len(train), _PREVIEW_ROWS))],
        "characters": _spread(lengths, _length_edges(lengths)),
        "duplicates": repeats.duplicates,
        "conflicts": repeats.conflicts,
        "warnings": list(splits.warnings),
    }
    if schema.task_type.cell == "spans":
        summary |= summarise_entities(splits)
    if not schema.labels:
        summary["values"] = _spread(train.targets, np.histogram_bin_edges(train.targets, _BINS))
    summary["near_duplicates"] = len(np.unique(train.keys())) - len(np.unique(train.near_keys()))
    for split, held in (("valid", splits.valid), ("test", splits.test)):
        if held is not None:
            summary[split] = _about(held, split, splits)
            exact = np.isin(held.keys(), train.keys())
            summary[split]["seen_in_train"] = int(exact.sum())
            lines = held.lines[held.seen_in(train) & ~exact]
            summary[split]["near_duplicates"] = len(lines)
            summary[split]["near_duplicate_lines"] = lines[:_PREVIEW_ROWS].tolist()
    return summary


def _about(examples: Examples, split: str, splits: Splits) -> dict[str, Any]:
    counts = class_counts(examples, splits.schema).tolist()
    return {
        "source": examples.source,
        "format": splits.formats.get(split),
        "rows": len(examples),
        "skipped": splits.skipped.get(split, 0),
        "labels": dict(zip(splits.schema.labels, counts, strict=True)),
    }


def _row(examples: Examples, row: int, schema: Schema) -> dict[str, Any]:
    label = schema.task_type.value(examples.take([row]).targets[0])
    return {**examples.inputs.row(row), "label": label}


def _length_edges(lengths: NDArray[np.int64]) -> NDArray[np.number]:
    """Even bins over all but the longest twentieth, which would flatten the rest."""
    low, high = int(lengths.min()), int(lengths.max())
    step = max(1, int(np.ceil((np.quantile(lengths, 0.95) - low) / (_BINS - 1))))
    return np.array([*range(low, high + 1, step)[:_BINS], high + 1])


def _spread(values: NDArray[np.number], edges: NDArray[np.number]) -> dict[str, Any]:
    bins = zip(edges.tolist(), edges[1:].tolist(), np.histogram(values, edges)[0], strict=False)
    return {
        "min": values.min().item(),
        "median": float(np.median(values)),
        "p95": float(np.quantile(values, 0.95)),
        "max": values.max().item(),
        "histogram": [{"from": low, "below": high, "rows": int(rows)} for low, high, rows in bins],
    }


def show(summary: dict[str, Any]) -> None:
    console = Console(markup=False, highlight=False, emoji=False, width=_LINE_WIDTH)
    for part in _parts(summary):
        console.print(part, soft_wrap=isinstance(part, str))


def _parts(summary: dict[str, Any]) -> Iterator[RenderableType]:
    held = [split for split in ("valid", "test") if split in summary]
    facts = [counted(summary["rows"]), f"{summary['skipped']:,} left out", summary["task"]]
    yield printable(f"\n{summary['source']}: {', '.join(facts)}, language: {summary['language']}")
    yield printable(f"Read as: {summary['format']}")
    yield from (_entities if "entities" in summary else _labels)(summary, held)
    yield f"\nLength in characters: {_range(summary['characters'])}"
    yield _histogram(summary["characters"], whole=True)
    yield "\nRepeats"
    rows = [
        ["rows that repeat an earlier text", f"{summary['duplicates']:,}"],
        ["texts that are near-duplicates of another", f"{summary['near_duplicates']:,}"],
        ["texts with different labels", f"{summary['conflicts']:,}"],
    ]
    for split in held:
        seen = summary[split]["seen_in_train"]
        share = f"{seen / summary[split]['rows']:.0%}"
        rows.append([f"{split} rows that training has too", f"{seen:,}", share])
        near = summary[split]["near_duplicates"]
        share = f"{near / summary[split]['rows']:.0%}"
        rows.append([f"{split} rows with a near-duplicate in training", f"{near:,}", share])
    yield _table(rows, numbers=2)
    for split in held:
        if lines := ", ".join(map(str, summary[split]["near_duplicate_lines"])):
            yield f"Near-duplicates differ in case, punctuation or numbers. In {split}: {lines}."
    yield from _baselines(summary["baselines"])
    yield from (printable(f"\n{sentence}") for sentence in summary.get("advice", ()))


def _labels(summary: dict[str, Any], held: Sequence[str]) -> Iterator[RenderableType]:
    yield "\nFirst rows"
    rows = []
    for row in summary["preview"]:
        rows.append([_label_text(row["label"]), row["text"]])
        if row["text_pair"] is not None:
            rows.append(["", row["text_pair"]])
    yield _table(rows, numbers=0)
    if summary["labels"]:
        yield "\nLabels"
        yield from _label_table(summary, held)
    else:
        yield f"\nValues: {_range(summary['values'])}"
        yield _histogram(summary["values"], whole=False)


def _entities(summary: dict[str, Any], held: Sequence[str]) -> Iterator[RenderableType]:
    yield "\nFirst rows with entities"
    for row in summary["preview"]:
        yield printable(f"  {marked(row['text'], row['label'][:_PREVIEW_ENTITIES])}")
    empty = counted(summary["rows_without_entities"])
    yield f"\nEntities: {summary['entities']:,}, and {empty} without any"
    yield from _label_table(summary, held)
    yield "\nCommonest entities"
    commonest = [[label, ", ".join(words)] for label, words in summary["commonest"].items()]
    yield _table(commonest[:_SHOWN_CLASSES], numbers=0)
    rows = []
    for one in summary["ambiguous"][:_PREVIEW_ROWS]:
        labels = ", ".join(f"{label} {count:,}" for label, count in one["labels"].items())
        rows.append([one["text"], f"{labels}; the rarer at {Places(one['lines']).shown()}"])
    if rows:
        yield f"\nStrings with different labels: {summary['ambiguous_strings']:,}"
        yield _table(rows, numbers=0)


def _label_table(summary: dict[str, Any], held: Sequence[str]) -> Iterator[RenderableType]:
    counts = summary["labels"]
    shown = list(counts)
    if len(shown) > _SHOWN_CLASSES:
        shown = sorted(counts, key=lambda label: -counts[label])[:_SHOWN_CLASSES]
    rows = [["", "train", "", *held, ""]] if held else []
    for label in shown:
        others = [f"{summary[split]['labels'][label]:,}" for split in held]
        share = f"{counts[label] / summary.get('entities', summary['rows']):.0%}"
        bar = _bar(counts[label], max(counts.values()))
        rows.append([label, f"{counts[label]:,}", share, *others, bar])
    yield _table(rows, numbers=2 + len(held))
    if len(counts) > len(shown):
        yield f"  and {len(counts) - len(shown):,} rarer ones, which --json lists"


def _histogram(spread: dict[str, Any], *, whole: bool) -> Table:
    most = max(part["rows"] for part in spread["histogram"])
    rows = []
    for part in spread["histogram"]:
        low, high = part["from"], part["below"]
        span = f"{low:,} to {high - 1:,}" if whole else f"{low:.4g} to {high:.4g}"
        rows.append([span, f"{part['rows']:,}", _bar(part["rows"], most)])
    return _table(rows, numbers=1)


def _baselines(baselines: dict[str, Any]) -> Iterator[RenderableType]:
    yield f"\nBaselines on {baselines['scored_on']}"
    names = {
        "commonest": f"always {_label_text(baselines['commonest']['answer'])}",
        "tfidf": "TF-IDF, linear",
        "tfidf_unseen": "the same, on rows not in training",
        "dictionary": "a dictionary of the entities",
    }
    scores = {name: baselines[key]["metrics"] for key, name in names.items() if key in baselines}
    metrics = list(dict.fromkeys(metric for found in scores.values() for metric in found))
    rows = [
        [name, *(format_score(found[metric]) if metric in found else "" for metric in metrics)]
        for name, found in scores.items()
    ]
    yield _table([["", *metrics], *rows], numbers=len(metrics))
    if baselines.keys().isdisjoint({"tfidf", "dictionary"}):
        yield "  Add --tfidf for the score of a linear model."


def _range(spread: dict[str, Any]) -> str:
    low, median, p95, high = (f"{spread[key]:,.6g}" for key in ("min", "median", "p95", "max"))
    return f"{low} to {high}, median {median}, 95% up to {p95}"


def _label_text(label: Value) -> str:
    if isinstance(label, list):
        return ", ".join(label) or "(none)"
    return label if isinstance(label, str) else f"{label:.6g}"


def _bar(count: int, most: int) -> str:
    return "#" * -(-_BAR_WIDTH * count // most)


def _table(rows: Sequence[Sequence[str]], numbers: int) -> Table:
    """Build a table with one left-aligned column, and then `numbers` right-aligned ones."""
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    table.add_column(no_wrap=True, max_width=_NAME_WIDTH)
    for at in range(1, max(map(len, rows))):
        side: JustifyMethod = "right" if at <= numbers else "left"
        table.add_column(justify=side, no_wrap=True, max_width=_LINE_WIDTH - _NAME_WIDTH - 4)
    for row in rows:
        table.add_row(*(printable(" ".join(cell[:400].split())) for cell in row))
    return table
