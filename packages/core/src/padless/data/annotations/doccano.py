"""doccano: labels as a list or joined by `#`; in older versions, as numbers with their users."""

from collections.abc import Hashable, Iterator

from padless.data.annotations.answers import (
    PENDING,
    Annotation,
    Fields,
    Records,
    ToolExport,
    as_cell,
    objects_in,
)
from padless.data.cells import as_text
from padless.data.labels.literals import HASH, not_classification, parse_literal, region_kind
from padless.data.labels.parsing import SEPARATORS, separator_evidence, split_labels
from padless.tasks import get_task

_NAME = "doccano export"
_BOOKKEEPING = frozenset({"id", "user", "Comments", "annotation_approver", "prob", "document"})


def read_doccano(records: Records) -> ToolExport | None:
    keys = ("cats",) * records.has("entities") + ("label", "labels", "annotations")
    label = next(filter(records.has, keys), None)
    if label is None or not records.has("id") or not _is_doccano(records, label):
        return None
    if records.columns[label].region_kind:
        what = f"{records.columns[label].region_kind} in the column {label!r}"
        raise not_classification(f"{records.source} is a {_NAME} that", what)
    votes: dict[tuple[Hashable, str], tuple[int, Fields, list[object]]] = {}
    for row, record in records:
        item = as_text(record["id"]) or row, as_text(record.get("text", record.get("data")))
        for user, labels in _answers(record, label, records.source):
            # The oldest CSV has a row for each label that a user gave.
            votes.setdefault((item, user), (row, record, []))[2].extend(labels)
    # doccano writes the same for a text that nobody opened and for one that no label suits.
    # Each member's file holds every text, so an empty list counts only if all of them are empty.
    task = records.request.options.task
    may_be_empty = task and get_task(task).cell == "labels"
    answered = {item for (item, _), (_, _, labels) in votes.items() if labels}
    label, found = label.replace("annotations", "label"), []
    for (text, _), (row, record, labels) in votes.items():
        counts = labels or (may_be_empty and text not in answered)
        answered.add(text)
        cells = record | {label: as_cell(labels)}
        found.append(Annotation(row, text, cells, None if counts else PENDING))
    return ToolExport(_NAME, found, (label,), _BOOKKEEPING)


def _is_doccano(records: Records, label: str) -> bool:
    if label == "annotations":
        given = [one for cell in records.sample(label) for one in objects_in(cell)]
        return records.has("annotation_approver") or any("user" in one for one in given)
    has_lists = any(isinstance(cell, list) for cell in records.sample(label))
    if records.has("annotation_approver") or (records.has("data") and has_lists):
        return True
    # doccano's comments are lists, but in CSV, where it joins them as it joins labels.
    comments = [cell for cell in records.sample("Comments") if cell]
    is_own = records.has("Comments") and all(str(cell).startswith("[") for cell in comments)
    if records.has("Comments") and not is_own:
        others = (mark for mark in SEPARATORS if mark != HASH)
        is_own = all(separator_evidence(records.values(label), mark) == "no" for mark in others)
    has_content = any(map(records.has, ("text", "data", "filename")))
    return has_content and (is_own or records.shares_ids("user"))


def _answers(record: Fields, column: str, source: str) -> Iterator[tuple[str, list[object]]]:
    """Yield each user who annotated the row, with that user's labels."""
    cell = record[column]
    if column == "annotations" and cell:
        for one in objects_in(cell):
            if "label" not in one or region_kind(one):
                raise not_classification(f"{source} is a {_NAME} that", "free text")
            yield as_text(one.get("user")), [one["label"]]
        return
    if not isinstance(cell, list):
        written = parse_literal(as_text(cell))
        cell = written if isinstance(written, list) else [*split_labels(as_text(cell), HASH)]
    yield as_text(record.get("user")), cell
