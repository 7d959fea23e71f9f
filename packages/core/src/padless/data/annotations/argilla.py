"""Argilla: a record for each text, with each user's response to each question."""

from collections.abc import Iterator
from itertools import zip_longest

from padless.data.annotations.answers import (
    PENDING,
    SKIPPED,
    Annotation,
    Fields,
    Records,
    ToolExport,
    as_cell,
    objects_in,
)
from padless.data.cells import as_text
from padless.data.labels.literals import not_classification, parse_literal, region_kind

_NAME = "Argilla export"
_FLAT = ".responses"
_OWN = {"id", "external_id", "status", "_server_id", "inserted_at", "updated_at"}
_OWN |= {"suggestions", "vectors"}
# By a response's status or, where the export lacks that, by its record's.
_EXCLUDED = {"discarded": SKIPPED, "draft": PENDING, "pending": PENDING}


def read_argilla(records: Records) -> ToolExport | None:
    held = [name for name in records.columns if _holds_responses(records, name)]
    if not held:
        return None
    own = {name for name in records.columns if name in _OWN or "suggestion" in name}
    dropped = {f"{name}{end}" for name in held for end in ("", ".users", ".status")}
    found = []
    questions: dict[str, None] = {}
    others: dict[str, None] = {}
    for row, record in records:
        cells = {name: cell for name, cell in record.items() if name not in dropped}
        users: dict[str, tuple[Fields, str]] = {}
        for question, response in (one for name in held for one in _responses(record, name)):
            status = as_text(response.get("status") or record.get("status"))
            answers, _ = users.setdefault(as_text(response.get("user_id")), ({}, status))
            value = response.get("value")
            if objects_in(value):
                others[region_kind(value) or "rankings"] = None
            elif value is not None:
                questions[question] = None
                answers[question] = as_cell(value if isinstance(value, list) else [value])
        found += [
            Annotation(row, row, cells | answers, _EXCLUDED.get(status))
            for answers, status in users.values() or [({}, "pending")]
        ]
    if others and not questions:
        raise not_classification(f"{records.source} is an {_NAME} that", " and ".join(others))
    if not questions:
        found = [Annotation(a.row, a.item, a.cells | {"label": None}, a.excluded) for a in found]
    return ToolExport(_NAME, found, tuple(questions) or ("label",), frozenset(own))


def _holds_responses(records: Records, name: str) -> bool:
    if name.endswith(_FLAT):
        return records.has(f"{name}.users")
    if name == "responses" and records.has("fields", "suggestions"):
        return True
    # Version 1 has a list of responses under each question's name.
    given = (one for cell in records.sample(name) for one in objects_in(cell))
    return next(given, {}).keys() >= {"user_id", "value", "status"}


def _responses(record: Fields, name: str) -> Iterator[tuple[str, Fields]]:
    """Yield each response in a column, with its question's name."""
    if name.endswith(_FLAT):
        lists = (_as_list(record.get(f"{name}{end}")) for end in ("", ".users", ".status"))
        for at, (value, user, status) in enumerate(zip_longest(*lists)):
            user = at if user in (None, "None") else user
            yield name.removesuffix(_FLAT), {"value": value, "user_id": user, "status": status}
        return
    by_question = record[name] if isinstance(record[name], dict) else {name: record[name]}
    for question, responses in by_question.items():
        yield from ((question, response) for response in objects_in(responses))


def _as_list(cell: object) -> list[object]:
    """A list, which a CSV file holds as text."""
    given = parse_literal(cell) if isinstance(cell, str) else cell
    return given if isinstance(given, list) else []
