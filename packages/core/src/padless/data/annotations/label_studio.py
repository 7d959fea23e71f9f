"""Label Studio: tasks with their annotations (JSON), and a row for each (JSON-MIN, CSV, TSV)."""

from collections.abc import Iterator

from padless.data.annotations.answers import (
    PENDING,
    REJECTED,
    SKIPPED,
    Annotation,
    Fields,
    Records,
    ToolExport,
    as_cell,
    objects_in,
)
from padless.data.cells import as_flag, as_text
from padless.data.labels.literals import not_classification, parse_literal, region_kind

_NAME = "Label Studio export"
# The key of a result's value, for the controls that classify.
_ANSWERS = ("choices", "taxonomy", "rating", "number", "selected")
_BOOKKEEPING = frozenset(
    "id annotator annotation_id created_at updated_at lead_time agreement history "  # noqa: SIM905
    "was_cancelled ground_truth".split()
)


def read_label_studio(records: Records) -> ToolExport | None:
    # Before version 1.0, annotations were called completions.
    for key in ("annotations", "completions"):
        given = [cell for cell in records.sample(key) if cell]
        is_task = records.has(key) and any(type(data) is dict for data in records.sample("data"))
        if is_task and all(any("result" in one for one in objects_in(cell)) for cell in given):
            return _read_tasks(records, ((row, task, task[key]) for row, task in records))
    # Cloud storage gets a file for each annotation, with the task inside.
    if records.has("result") and any(isinstance(task, dict) for task in records.sample("task")):
        stored = ((row, one["task"], [one]) for row, one in records)
        return _read_tasks(records, (entry for entry in stored if isinstance(entry[1], dict)))
    wrapped = [name for name in records.columns if any(map(_answer, records.sample(name)[:500]))]
    if wrapped or records.has("annotator", "annotation_id") or records.shares_ids("annotator"):
        return _read_rows(records)
    return None


def _read_tasks(records: Records, tasks: Iterator[tuple[int, Fields, object]]) -> ToolExport:
    found = []
    questions: dict[str, None] = {}
    others: dict[str, None] = {}
    for row, task, annotations in tasks:
        item = as_text(task.get("id")) or row
        cells = {"data": task.get("data"), "meta": task.get("meta")}
        if not objects_in(annotations):
            found.append(Annotation(row, item, cells, PENDING))
        for annotation in objects_in(annotations):
            answers: dict[str, list[str]] = {}
            for result in objects_in(annotation.get("result")):
                value = result.get("value")
                if labels := _answer(value):
                    answers.setdefault(as_text(result.get("from_name")) or "label", []).extend(
                        labels
                    )
                elif not (isinstance(value, dict) and value.keys() <= set(_ANSWERS)):
                    kind = region_kind(value) or "answers of another kind"
                    others[f"{kind} ({result.get('type')})"] = None
            questions |= dict.fromkeys(answers)
            given = {name: as_cell(labels) for name, labels in answers.items()}
            is_truth = bool(annotation.get("ground_truth"))
            found.append(Annotation(row, item, given | cells, why_excluded(annotation), is_truth))
    if others and not questions:
        raise not_classification(f"{records.source} is a {_NAME} that", " and ".join(others))
    if not questions:
        found = [Annotation(a.row, a.item, a.cells | {"label": None}, a.excluded) for a in found]
        return ToolExport(_NAME, found, ("label",))
    return ToolExport(_NAME, found, tuple(questions), blank_is_empty=records.is_multi_label)


def why_excluded(annotation: Fields) -> str | None:
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        return SKIPPED
    reviews = sorted(objects_in(annotation.get("reviews")), key=lambda r: str(r.get("created_at")))
    failed = reviews and reviews[-1].get("accepted") is False
    # An annotation that was corrected after its review is good again.
    action = annotation.get("last_action") or ("rejected" if failed else None)
    return REJECTED if action == "rejected" else None


def _read_rows(records: Records) -> ToolExport:
    found = []
    for row, record in records:
        for name, cell in record.items():
            if labels := _answer(cell):
                record[name] = as_cell(labels)
        excluded = None
        if as_flag(as_text(record.get("was_cancelled"))):
            excluded = SKIPPED
        elif not as_text(record.get("annotation_id", "absent")):
            excluded = PENDING
        is_truth = bool(as_flag(as_text(record.get("ground_truth"))))
        found.append(Annotation(row, as_text(record.get("id")) or row, record, excluded, is_truth))
    # Without an annotation's id, a blank may also be a task that nobody has opened.
    empties = records.has("annotation_id") and records.is_multi_label
    return ToolExport(_NAME, found, bookkeeping=_BOOKKEEPING, blank_is_empty=empties)


def _answer(value: object) -> list[str]:
    """The labels in `{"choices": [...]}` and its like; none if it is about a span or a box."""
    if isinstance(value, str):
        value = parse_literal(value) if value.startswith(("{", "[{")) else None
    if isinstance(value, list):
        return [label for one in objects_in(value) for label in _answer(one)]
    if not isinstance(value, dict) or len(value) != 1 or next(iter(value)) not in _ANSWERS:
        return []
    (given,) = value.values()
    # A choice in a taxonomy is the path that leads to it.
    return [
        " > ".join(map(as_text, choice)) if isinstance(choice, list) else as_text(choice)
        for choice in (given if isinstance(given, list) else [given])
        if choice is not None
    ]
