"""The annotation tools' part: rows that were skipped or never opened, and annotators' votes."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from padless.data.annotations.answers import PENDING, REJECTED, SKIPPED, TIED, Fields, objects_in
from padless.data.annotations.label_studio import why_excluded
from padless.data.cells import as_flag, as_text
from padless.data.entities.offsets import Span, spans_in

DOCCANO, _LABEL_STUDIO, _PRODIGY = "doccano export", "Label Studio export", "Prodigy export"
UNREADABLE = "whose entities cannot be read"
_VERDICTS = {"accept": None, "reject": REJECTED, "ignore": SKIPPED}


@dataclass(frozen=True)
class Answer:
    """The entities that one annotator marked in one row's text."""

    row: int
    # Answers with the same item and the same text are votes on one example.
    item: Hashable
    # None stands for an item that is no span.
    spans: Sequence[Span | None] = ()
    excluded: str | None = None


def results_in(annotation: Fields) -> list[Fields]:
    return [one for one in objects_in(annotation.get("result")) if type(one.get("value")) is dict]


def read_answers(
    columns: dict[str, Sequence[Any]], cells: Sequence[Any]
) -> tuple[str, list[Answer]]:
    """The tool that wrote these columns, if any did, and the answers in its column `cells`."""
    if any("result" in one for cell in cells for one in objects_in(cell)):
        return _LABEL_STUDIO, list(_tasks(cells))
    answers = [_plain(row, cell) for row, cell in enumerate(cells)]

    def texts(name: str) -> list[str]:
        return [*map(as_text, columns.get(name, [""] * len(cells)))]

    if "answer" in columns and set(texts("answer")) <= {*_VERDICTS, ""}:
        marks = zip(answers, texts("_input_hash"), texts("answer"), strict=True)
        return _PRODIGY, [_marked(one, item, _VERDICTS.get(v, PENDING)) for one, item, v in marks]
    if "annotation_id" in columns:
        states = zip(texts("annotation_id"), texts("was_cancelled"), strict=True)
        reasons = [
            SKIPPED if as_flag(skipped) else None if id_ else PENDING for id_, skipped in states
        ]
        return _LABEL_STUDIO, [*map(_marked, answers, texts("id"), reasons)]
    if "id" in columns and columns.keys() & {
        "Comments",
        "annotation_approver",
        "relations",
        "user",
    }:
        return DOCCANO, _doccano(answers, texts("id"))
    # Where other rows say "no entities" with an empty list, an empty cell says nothing.
    if any(not one.spans and not one.excluded for one in answers):
        return "", answers
    return "", [_marked(one, "", None) for one in answers]


def _plain(row: int, cell: object) -> Answer:
    spans = spans_in(cell)
    return Answer(
        row,
        row,
        spans or (),
        None if spans is not None else UNREADABLE if as_text(cell) else PENDING,
    )


def _marked(answer: Answer, item: str, excluded: str | None) -> Answer:
    """The answer as its tool marks it. An empty cell of a finished row means no entities."""
    unreadable = UNREADABLE if answer.excluded == UNREADABLE else None
    return replace(answer, item=item or answer.row, excluded=excluded or unreadable)


def _tasks(cells: Sequence[object]) -> Iterator[Answer]:
    for row, cell in enumerate(cells):
        if not objects_in(cell):
            yield Answer(row, row, (), PENDING)
        for annotation in objects_in(cell):
            values = [result["value"] for result in results_in(annotation)]
            spans = spans_in([value for value in values if value.keys() >= {"start", "labels"}])
            yield Answer(row, row, spans or (), why_excluded(annotation))


def _doccano(answers: list[Answer], ids: list[str]) -> list[Answer]:
    """doccano writes an empty list for a text without entities, and for one that nobody opened.

    Unopened are the texts that only another annotator marked, and an unlikely run at the end.
    """
    answers = [_marked(one, item, None) for one, item in zip(answers, ids, strict=True)]
    marked = {one.item for one in answers if one.spans}
    items = list(dict.fromkeys(one.item for one in answers))
    done = max((at for at, item in enumerate(items, 1) if item in marked), default=0)
    empty_share = (done - len(marked) + 1) / (done + 2)
    is_unfinished = len(items) - done >= 10 and empty_share ** (len(items) - done) < 0.001
    unopened = marked | set(items[done:] if is_unfinished else ())
    return [
        replace(one, excluded=PENDING) if not one.spans and one.item in unopened else one
        for one in answers
    ]


def majority(votes: list[list[Span]]) -> tuple[list[Span], str | None]:
    """The spans that most annotators marked. A tie on any leaves the text out."""
    counts = Counter(span for vote in votes for span in dict.fromkeys(vote))
    kept = [span for span, count in counts.items() if 2 * count > len(votes)]
    return kept, TIED if any(2 * count == len(votes) for count in counts.values()) else None
