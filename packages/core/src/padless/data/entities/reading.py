"""From a table to examples of entities, accounting for every row and span that is left out."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from padless.classify.inputs import Inputs, hashed
from padless.data import limits
from padless.data.annotations.answers import PENDING
from padless.data.cells import as_text
from padless.data.columns.labels import Unlabelled
from padless.data.columns.lookup import Lookup
from padless.data.columns.profiles import Column, columns_of
from padless.data.entities.answers import DOCCANO, Answer, majority, read_answers
from padless.data.entities.columns import EntityColumns, find_columns
from padless.data.entities.layouts import by_text
from padless.data.entities.offsets import Problems, Span, recounted, repaired
from padless.data.entities.sentences import Rows, Tokens, is_document, wants_entities
from padless.data.entities.tags import decode, tags_in
from padless.data.entities.texts import (
    exact_text,
    exact_texts,
    holds_tokens,
    items_in,
    joined_tokens,
    tokenized,
)
from padless.data.examples import Examples
from padless.data.holdout import FOLDS
from padless.data.labels.parsing import label_finder, merge_spellings
from padless.data.names import natural_order
from padless.data.rows import SourceRow, unread_rows
from padless.data.schema import Schema
from padless.data.table import Request, Table, counted, listed
from padless.errors import UserError


@dataclass(frozen=True)
class EntityReading:
    examples: Examples
    schema: Schema
    # With a text on each row. Its format says how the entities were read.
    table: Table
    skipped: int
    warnings: tuple[str, ...]
    cells: tuple[tuple[object, ...], ...]
    # If cells were asked for: every row that is neither an example nor blank.
    others: tuple[SourceRow, ...]
    has_votes: bool


@dataclass
class _Marked:
    """Each row's text and spans, as far as they have been read."""

    lines: Sequence[int]
    texts: list[str] = field(default_factory=list)
    # By row, for those that are kept.
    spans: dict[int, list[Span]] = field(default_factory=dict)
    how: list[str] = field(default_factory=list)
    problems: Problems = field(default_factory=Problems)
    skipped: int = 0
    has_votes: bool = False

    def leave_out(self, row: int, reason: str) -> None:
        self.problems.add(f"left out {{}} {reason}", self.lines[row], "row")
        self.skipped += 1


def read_entities(given: Rows, columns: list[Column], request: Request) -> EntityReading | None:
    """None if the table is not about entities."""
    if wants_entities(request) is False:
        return None
    rows = by_text(given, request)
    table = rows.table
    columns = columns if rows is given else columns_of(table.columns, rows.cells)
    lookup = Lookup(table, columns, request)
    if (found := find_columns(lookup)) is None:
        if wants_entities(request):
            raise _no_entities(f"{table.source} has no entities, only {lookup.listing}.", request)
        return None
    for flag, is_given in (
        ("--labels", request.labels is not None),
        ("--pair-column", request.options.pair_column not in (None, "none")),
        ("--extra-columns", request.options.extra_columns not in (None, "none")),
    ):
        if is_given:
            raise UserError(
                f"{table.source} holds entities, which {flag} is not for. Leave it out."
            )
    marked = _Marked([*map(int, rows.lines)])
    if found.style:
        _read_tags(marked, found, table.class_names.get(found.entities.name, ()))
    else:
        _read_offsets(marked, found, rows)
    for row in list(marked.spans):
        if len(marked.texts[row]) > limits.ROW_CHARACTERS:
            raise UserError(
                f"{table.source}, {table.unit} {rows.lines[row]}: a text may have at most "
                f"{limits.ROW_CHARACTERS:,} characters. Cut it into several rows."
            )
    if not any(marked.spans.values()):
        problem = f"{table.source} has no entities in {found.entities.name!r}."
        raise _no_entities(" ".join([problem, *marked.problems.warnings(table)]), request)
    labels, targets, notes = _targets(marked, request, table.source)
    kept = list(marked.spans)
    texts = [marked.texts[row] for row in kept]
    lines = np.array([rows.lines[row] for row in kept], dtype=np.int64)
    groups = _groups(lookup, marked)
    examples = Examples(Inputs(texts), targets, table.source, lines, groups, table.unit)
    shown = _shown_columns(rows, found)
    cells = [*zip(*(rows.cells[at] for at in shown), strict=True)] if request.keeps_cells else []
    others = [
        SourceRow(marked.lines[row], own)
        for row, own in enumerate(cells)
        if row not in marked.spans and any(map(as_text, own))
    ]
    others += [replace(row, cells=(None,) * len(shown)) for row in unread_rows(given.table)]
    return EntityReading(
        examples,
        Schema("entities", labels, text_column=found.text.name, label_column=found.entities.name),
        replace(
            table,
            format=", ".join([table.format, *marked.how]),
            columns=[table.columns[at] for at in shown],
        ),
        marked.skipped,
        (*table.all_warnings(), *marked.problems.warnings(table), *notes),
        tuple(cells[row] for row in kept if cells),
        tuple(others),
        marked.has_votes,
    )


def _shown_columns(rows: Rows, found: EntityColumns) -> list[int]:
    """The columns to write out again. Of a CoNLL file's, the text would only be repeated."""
    if not isinstance(found.text.cells[0], Tokens):
        return list(range(len(rows.cells)))
    read = found.text.position, found.entities.position
    return [at for at, name in enumerate(rows.table.columns) if at in read or is_document(name)]


def _no_entities(problem: str, request: Request) -> UserError:
    return (Unlabelled if request.schema else UserError)(
        f"{problem} Entities are a tag for each token, such as B-PER, or a "
        'list such as [[0, 5, "PER"]]. If another column has them, give --label-column.'
    )


def _read_tags(marked: _Marked, found: EntityColumns, names: Sequence[str]) -> None:
    spelled, is_listed = {str(at): name for at, name in enumerate(names)}, holds_tokens(found.text)
    offsets, sentences = {}, []
    for row, (cell, given) in enumerate(zip(found.text.cells, found.entities.cells, strict=True)):
        tags, tokens = [spelled.get(tag, tag) for tag in tags_in(given)], items_in(cell)
        if is_listed and tokens is not None:
            written = exact_text(found.written.cells[row]) if found.written else ""
            text, places = joined_tokens(tokens, written)
        else:
            text, places = exact_text(cell), tokenized(exact_text(cell), len(tags)) or []
        marked.texts.append(text)
        if not text.strip():
            if tags:
                marked.leave_out(row, "with no text")
        elif set(tags) <= {"", "-1"}:
            marked.leave_out(row, "with no tags")
        elif len(places) != len(tags):
            marked.leave_out(row, "whose tags and tokens differ in number")
        else:
            offsets[row] = places
            sentences.append(tags)
    decoded, kept = decode(sentences), list(offsets)

    def line(sentence: int, token: int) -> int:
        cell = found.entities.cells[kept[sentence]]
        return cell.lines[token] if isinstance(cell, Tokens) else marked.lines[kept[sentence]]

    marked.how.append(f"{decoded.scheme} tags")
    for place in decoded.broken:
        message = "the tag sequence is broken in {}. Each is read as an entity all the same"
        marked.problems.add(message, line(*place))
    if decoded.unknown:
        odd = listed(list(dict.fromkeys(sentences[s][t] for s, t in decoded.unknown))[:3], "or")
        for place in decoded.unknown:
            marked.problems.add(f"read {{}} such as {odd} as O", line(*place), "unknown tag")
    for row, runs in zip(kept, decoded.runs, strict=True):
        places, text = offsets[row], marked.texts[row]
        marked.spans[row] = []
        for run in runs:
            words = [
                p for p in places[run.first : run.first + len(run.marks)] if text[slice(*p)].strip()
            ]
            if words:
                marked.spans[row].append(Span(words[0][0], words[-1][1], run.label))
            else:
                marked.problems.add("left out {} of empty tokens", marked.lines[row])


def _read_offsets(marked: _Marked, found: EntityColumns, rows: Rows) -> None:
    texts = marked.texts = exact_texts(found.text, found.text.cells)
    by_name = dict(zip(rows.table.columns, rows.cells, strict=True))
    tool, answers = read_answers(by_name, found.entities.cells)
    for one in answers:
        for _ in range(0 if one.excluded else one.spans.count(None)):
            marked.problems.add("left out {} with no offsets or no label", marked.lines[one.row])
    given = [(texts[one.row], [*filter(None, one.spans)]) for one in answers]
    if holds_tokens(found.text) and (counted_tokens := _from_tokens(found, answers)):
        spans, how = counted_tokens, ["offsets that count tokens"]
    else:
        spans, how = recounted(given, is_utf16=tool == DOCCANO)
    marked.how += [*filter(None, [tool]), *(how or ["offsets"])]
    items: defaultdict[tuple[Hashable, str], list[int]] = defaultdict(list)
    for at, one in enumerate(answers):
        items[one.item, texts[one.row]].append(at)
    for (_, text), own in items.items():
        row = answers[own[0]].row
        marked.has_votes |= answers[own[-1]].row != row
        votes = [
            repaired(text, spans[at], marked.lines[answers[at].row], marked.problems)
            for at in own
            if not answers[at].excluded and text.strip()
        ]
        reasons = sorted((answers[at].excluded or "" for at in own), key=PENDING.__eq__)
        agreed, reason = majority(votes) if votes else ([], reasons[0])
        if not text.strip():
            if any(as_text(cells[row]) for cells in rows.cells):
                marked.leave_out(row, "with no text")
        elif reason:
            marked.leave_out(row, reason)
        else:
            marked.spans[row] = sorted(agreed, key=lambda span: span.start)
            if any(vote != votes[0] for vote in votes):
                message = "the annotators disagree on {}, and the majority decides"
                marked.problems.add(message, marked.lines[row], "text")


def _from_tokens(found: EntityColumns, answers: list[Answer]) -> list[list[Span]] | None:
    """Turn offsets that count tokens into characters. None if some reach beyond the tokens."""
    rows = [
        (joined_tokens(items_in(found.text.cells[one.row]) or [])[1], [*filter(None, one.spans)])
        for one in answers
    ]
    if not all(0 <= s.start <= s.end <= len(places) for places, spans in rows for s in spans):
        return None
    # Only with inclusive ends does an entity of one token end where it starts.
    beyond = 0 if any(span.start == span.end for _, spans in rows for span in spans) else 1
    return [
        [
            replace(span, start=words[0][0], end=words[-1][1]) if words else replace(span, end=0)
            for span in spans
            for words in [places[span.start : span.end + 1 - beyond]]
        ]
        for places, spans in rows
    ]


def _targets(
    marked: _Marked, request: Request, source: str
) -> tuple[tuple[str, ...], np.ndarray, list[str]]:
    """The labels, each row's `(start, end, label index)` tuples, and warnings about spellings."""
    counts = Counter(span.label for spans in marked.spans.values() for span in spans)
    spelled, merged = merge_spellings(counts)
    labels = tuple(sorted(set(spelled.values()), key=natural_order))
    notes = [f"{source}: {listed(a)} and {b!r} are read as one label, {b!r}." for b, a in merged]
    new: list[str] = []
    if request.schema:
        known = request.schema.labels
        new = [label for label in labels if label_finder(known)(label) is None]
        labels, notes = (*known, *new) if request.adds_labels else known, []
        if len(new) == len(set(spelled.values())) and not request.adds_labels:
            raise UserError(
                f"{source} has only labels that the training data lacks: {listed(new)}. Training "
                f"has {listed(known)}. Give the entities the same labels in both."
            )
    index = dict(zip(counts, map(label_finder(labels), counts), strict=True))
    targets = np.empty(len(marked.spans), dtype=object)
    for at, (row, spans) in enumerate(marked.spans.items()):
        targets[at] = tuple(
            (s.start, s.end, index[s.label]) for s in spans if index[s.label] is not None
        )
        for _ in range(len(spans) - len(targets[at])):
            message = (
                f"left out {{}} whose label the training data lacks, {listed(new, 'or')}. This "
                "flatters the recall; `evaluate` counts them as missed"
            )
            marked.problems.add(message, marked.lines[row])
    return labels, targets, notes[:10]


def _groups(lookup: Lookup, marked: _Marked) -> np.ndarray | None:
    """A key for each row's --group-column or else its article, if there are enough to split by."""
    if lookup.request.options.group_column == "none":
        return None
    given = lookup.given_group()
    column = given or next((c for c in lookup.columns if is_document(c.name)), None)
    if column is None:
        return None
    names = {row: as_text(column.cells[row]) or marked.texts[row] for row in marked.spans}
    if given:
        return hashed(names.values())
    # Each file numbers its articles from the start, so a name alone would match another file's.
    openings = {name: marked.texts[row] for row, name in reversed(names.items())}
    if not FOLDS <= len(openings) < len(names):
        return None
    marked.how.append(counted(len(openings), "article"))
    return hashed(f"{name} {openings[name]}" for name in names.values())
