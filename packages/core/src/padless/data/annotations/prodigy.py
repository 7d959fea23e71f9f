"""Prodigy: a task on each line, with the `answer` accept, reject or ignore."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator

from padless.data import names
from padless.data.annotations.answers import (
    PENDING,
    REJECTED,
    SKIPPED,
    WRONG_LABEL,
    Annotation,
    Fields,
    Records,
    ToolExport,
    objects_in,
)
from padless.data.cells import as_text
from padless.data.labels.literals import not_classification
from padless.errors import UserError

_NAME = "Prodigy export"
_EXCLUDED = {"accept": None, "reject": REJECTED, "ignore": SKIPPED}
_OTHER_VIEWS = re.compile(r"ner|spans|pos|dep|relations|image|audio|compare|diff|text_input")
_OTHER_KEYS = ("spans", "relations", "arcs", "audio_spans", "user_input", "transcript")


def read_prodigy(records: Records) -> ToolExport | None:
    if not records.has("answer") or not any(
        map(records.has, ("_input_hash", "_task_hash", "label", "accept", "spans"))
    ):
        return None
    answers = records.values("answer")
    if not answers or not answers <= set(_EXCLUDED):
        return None
    labels, request = records.values("label"), records.request
    views = records.values("_view_id")
    other_views = sorted(filter(_OTHER_VIEWS.match, views))
    has_choices = records.has("accept") and not records.columns["accept"].is_object
    kinds = other_views or list(filter(records.has, _OTHER_KEYS))
    is_other = not (labels or has_choices) or 0 < len(other_views) == len(views)
    if kinds and is_other and not request.options.label_column:
        what = f"spans, boxes or free text ({', '.join(kinds)})"
        raise not_classification(f"{records.source} is a {_NAME} that", what)
    media = [key for key in ("image", "audio", "video") if records.values(key)]
    if media and not (request.options.text_column or request.schema):
        raise UserError(
            f"{records.source} is a {_NAME} about {media[0]} files, and only texts can be "
            "classified. If a column has the texts that were judged, give --text-column."
        )
    wanted = request.options.label_column or (request.schema and request.schema.label_column)
    # With one label on every card, the question was "is it this?".
    is_yes_or_no = not has_choices and len(labels) < 2 and not records.has("cats")
    if names.key(wanted) == "answer" if wanted else is_yes_or_no:
        label, found = "answer", _answers(records, {**_EXCLUDED, "reject": None})
    elif has_choices or not labels:
        label, found = "accept" if has_choices else "cats", _answers(records, _EXCLUDED)
    else:
        label, found = "label", _accepted_labels(records, labels)
    own = {name for name in records.columns if name.startswith("_")} | {"config", "options", "html"}
    return ToolExport(_NAME, list(found), (label,), frozenset(own))


def _item(task: Fields) -> Hashable:
    return as_text(task.get("_input_hash")), as_text(task.get("text"))


def _answers(records: Records, excluded: dict[str, str | None]) -> Iterator[Annotation]:
    for row, task in records:
        if isinstance(task.get("accept"), list):
            # Options may be numbered, with their names beside.
            options = objects_in(task.get("options"))
            named = {o["id"]: o.get("text", o["id"]) for o in options if type(o.get("id")) is int}
            task["accept"] = [named.get(c, c) if type(c) is int else c for c in task["accept"]]
        item = _item(task), as_text(task.get("label"))
        yield Annotation(row, item, task, excluded.get(as_text(task["answer"]), PENDING))


def _accepted_labels(records: Records, labels: set[str]) -> Iterator[Annotation]:
    """Merge a text's rows, one for each label that was asked about, into one vote an annotator."""
    first: dict[Hashable, tuple[int, Fields]] = {}
    answers: defaultdict[Hashable, dict[str, dict[str, str]]] = defaultdict(dict)
    for row, task in records:
        first.setdefault(_item(task), (row, task))
        annotator = as_text(task.get("_annotator_id") or task.get("_session_id"))
        # Sessions without a name are called after their start, and are one person's.
        annotator = "" if re.fullmatch(r"[\d_-]{19}", annotator) else annotator
        own = answers[_item(task)].setdefault(annotator, {})
        own[as_text(task["label"])] = as_text(task["answer"])
    for item, (row, task) in first.items():
        everyone = answers[item].values()
        claimed = {label for own in everyone for label in own if own[label] == "accept"}
        for own in everyone:
            accepted = [label for label in own if own[label] == "accept"]
            rejected = {label for label in own if own[label] == "reject"}
            if accepted or rejected == labels:
                excluded = None
            elif rejected:
                excluded = WRONG_LABEL if rejected & claimed or not claimed else REJECTED
            else:
                excluded = SKIPPED if "ignore" in own.values() else PENDING
            yield Annotation(row, item, task | {"label": accepted}, excluded)
