"""Which columns hold the texts and their entities, and whether entities are what is asked for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice

from padless.data import names
from padless.data.annotations.answers import objects_in
from padless.data.columns.lookup import Lookup
from padless.data.columns.profiles import Column
from padless.data.entities.answers import results_in
from padless.data.entities.layouts import TEXT_NUMBER
from padless.data.entities.offsets import spans_in
from padless.data.entities.sentences import Tokens, is_document, wants_entities
from padless.data.entities.tags import Style, are_chunks, labels_of, style_of, tags_in
from padless.data.entities.texts import exact_text, holds_tokens, items_in, tokenized
from padless.data.rows import AUDIT_PREFIX
from padless.data.table import listed
from padless.errors import UserError
from padless.notices import note

# What `predict` puts before the name of a user's column, to make room for its own.
ORIGINAL = "original_"
_ENTITY_WORDS = frozenset(
    {"ner", "ne", "entity", "entities", "ents", "spans", "bio", "iob", "实体"}
)
_GRAMMAR_WORDS = frozenset({"pos", "upos", "xpos", "chunk", "chunks", "dep", "lemma", "lemmas"})
_TOKENS = re.compile(r"tokens?|words?|chars?|characters|form|texts?|tokenizedtext|[字词]|词语|分词")
_SAMPLE_ROWS = 500


@dataclass(frozen=True)
class EntityColumns:
    text: Column
    entities: Column
    # None where the entities are given by offsets.
    style: Style | None = None
    # Beside a column of tokens: the sentences as they were written.
    written: Column | None = None
    # The labels in a sample.
    labels: frozenset[str] = frozenset()


def find_columns(lookup: Lookup) -> EntityColumns | None:
    """None if the table has no entities, or also has classes and nothing asks for entities."""
    request, columns = lookup.request, _users_columns(lookup)
    is_asked = wants_entities(request)
    try:
        given = lookup.given_labels() if request.options.label_column else ()
    except UserError:
        if is_asked:
            raise
        return None  # it may name a question in an annotation tool's export
    candidates = given or [c for c in columns if not c.path]
    found = [one for column in candidates if (one := _with_entities(column, lookup))]
    if not found and not given:
        found = [one for c in columns if len(c.path) == 1 and (one := _with_entities(c, lookup))]
    if not is_asked and not any(one.labels for one in found):
        return None
    if not found:
        return None
    best = max(found, key=lambda one: _merit(one, lookup))
    rivals = [] if is_asked or given else _classes_beside(best, found, columns)
    if rivals:
        if best.style != "numbers":
            note(
                f"{lookup.table.source} has classes in {listed(rivals)}, and entities too. To "
                "learn the entities, give --task entities."
            )
        return None
    if best.style == "numbers":
        raise UserError(
            f"{lookup.table.source}: the column {best.entities.name!r} has a number for each "
            "token, and the data does not say what the numbers mean. Replace each with its tag, "
            "such as O, B-PER or I-PER. For a data set of the `datasets` library, give the data "
            "set itself or save it with to_parquet, which keeps the names."
        )
    return best


def _users_columns(lookup: Lookup) -> list[Column]:
    """All columns but those that `predict` set aside or `audit` added."""
    return [c for c in lookup.columns if not c.name.startswith((ORIGINAL, AUDIT_PREFIX))]


def _merit(found: EntityColumns, lookup: Lookup) -> tuple[bool, ...]:
    """Of equals the first wins, as the outer entities come before the nested ones."""
    schema, name = lookup.request.schema, found.entities.name
    words = set(names.words(name))
    return (
        schema is not None and not found.labels.isdisjoint(schema.labels),
        not (words & _GRAMMAR_WORDS or are_chunks(found.labels)),
        found.style is None and name == "label" and bool(found.labels),
        schema is not None and lookup.table.named and name == schema.label_column,
        bool(words & _ENTITY_WORDS) and (found.style == "numbers" or bool(found.labels)),
        found.style != "numbers",
        bool(found.labels),
        found.style != "bare",
    )


def _classes_beside(
    best: EntityColumns, found: list[EntityColumns], columns: Sequence[Column]
) -> list[str]:
    """The columns with a class for each whole text, such as an intent beside its slots."""
    for cell in best.entities.raw_sample:
        for result in chain.from_iterable(results_in(one) for one in objects_in(cell)):
            if result["value"].keys() & {"choices", "taxonomy", "rating", "number"}:
                return [str(result.get("from_name"))]
    if best.entities.name == "label" and any(c.name in ("entities", TEXT_NUMBER) for c in columns):
        return []  # `predict` wrote it
    least = 2 if best.style else 1
    taken = {one.entities.position for one in found} | {best.text.position}
    return [
        column.name
        for column in columns
        if not (column.path or column.position in taken)
        if names.label_rank(column.name) >= least or column.name in ("accept", "intent")
        if any(cell != [] for cell in column.filled_sample)
        if not (column.region_kind or _follows(column, best.text))
    ]


def _with_entities(column: Column, lookup: Lookup) -> EntityColumns | None:
    sample = column.filled_sample[:_SAMPLE_ROWS]
    if not sample and not any(isinstance(cell, list) for cell in column.raw_sample):
        return None
    if labels := _labels_of_spans(column):
        text = _text_column(lookup, column)
        return EntityColumns(text, column, labels=labels) if text else None
    known = lookup.table.class_names.get(column.name)
    if not (known or style_of(chain.from_iterable(map(tags_in, sample[:50])))):
        return None
    tags = known or [*chain.from_iterable(map(tags_in, sample))]
    style = style_of([*tags, *["O"] * len(tags) * ("O" in tags)] if known else tags)
    if style is None or all(len(tags_in(cell)) < 2 for cell in sample):
        return None
    others = [c for c in _text_candidates(lookup, column) if _follows(column, c)]
    if style == "numbers" and len({len(tags_in(cell)) for cell in sample}) < 3:
        others = others if set(names.words(column.name)) & {"ner", "tags"} else []
    if not others and style == "prefixed" and "O" in tags and max(map(len, tags)) > 2:
        others = [*filter(None, [_text_column(lookup, column)])]
    if not others:
        return None
    tokens = max(others, key=_token_merit)
    written = _written(lookup) if holds_tokens(tokens) else None
    return EntityColumns(tokens, column, style, written, frozenset(labels_of(tags)))


def _labels_of_spans(column: Column) -> frozenset[str]:
    """The labels of the first spans in a column. Empty if most of its items are no spans."""
    cells = filter(None, column.cells)
    first = next(cells, None)
    if first is None or (isinstance(first, str) and not first.lstrip().startswith(("[", "{"))):
        return frozenset()
    lists = (spans_in(_unwrapped(cell)) for cell in chain([first], cells))
    items = list(islice(chain.from_iterable([None] if x is None else x for x in lists), 300))
    labels = [span.label for span in items if span]
    return frozenset(labels if 2 * len(labels) > len(items) else ())


def _unwrapped(cell: object) -> object:
    """The spans of all of a task's annotations, if it is Label Studio's."""
    if not any("result" in one for one in objects_in(cell)):
        return cell
    results = chain.from_iterable(map(results_in, objects_in(cell)))
    return [result["value"] for result in results if "start" in result["value"]]


def _follows(tags: Column, text: Column) -> bool:
    """Whether most cells have a tag for each word or character of their text."""
    pairs = [(t, w) for t, w in zip(tags.raw_sample, text.raw_sample, strict=True) if t][:100]
    agree = 0
    for cell, words in pairs:
        count, tokens = len(tags_in(cell)), items_in(words)
        agree += count == len(tokens) if tokens else bool(tokenized(exact_text(words), count))
    return 2 * agree > len(pairs)


def _text_candidates(lookup: Lookup, entities: Column | None) -> list[Column]:
    if given := lookup.request.options.text_column:
        column = lookup.flagged_text(given, "--text-column")
        if column.parts:
            raise UserError("Entities lie in one text, so --text-column must name one column.")
        return [column]
    return [
        column
        for column in _users_columns(lookup)
        if column is not entities
        if not (column.is_object or column.is_media or column.region_kind)
        if _has_words(column)
    ]


def _has_words(column: Column) -> bool:
    items = [item for cell in column.filled_sample[:50] for item in items_in(cell) or [str(cell)]]
    return any(re.search(r"[^\W\d_]", item) for item in items) and not style_of(items)


def _written(lookup: Lookup) -> Column | None:
    texts = [c for c in lookup.columns if names.text_rank(c.name) == 2 and not is_document(c.name)]
    texts = [column for column in texts if not holds_tokens(column)]
    return max(texts, key=lambda column: column.name == "text", default=None)


def _token_merit(column: Column) -> tuple[bool, ...]:
    return (
        _GRAMMAR_WORDS.isdisjoint(names.words(column.name)),
        holds_tokens(column),
        bool(_TOKENS.fullmatch(names.key(column.own_name)) or names.text_rank(column.own_name)),
        # A sentence's id, which each of its tokens has.
        any(len(set(items_in(cell) or ())) > 2 for cell in column.filled_sample[:50]),
    )


def _text_column(lookup: Lookup, entities: Column | None) -> Column | None:
    def merit(column: Column) -> tuple[float, ...]:
        name = column.own_name
        is_named = names.text_rank(name) == 2 and not is_document(name)
        return name == "text", is_named, bool(_TOKENS.fullmatch(names.key(name))), column.length

    return max(_text_candidates(lookup, entities), key=merit, default=None)


def find_tokens(lookup: Lookup) -> tuple[Column, Column | None] | None:
    """The column of tokens in a table to predict, and that of the sentences as written."""
    lists = [column for column in _text_candidates(lookup, None) if holds_tokens(column)]
    lists = [
        column
        for column in lists
        if isinstance(column.raw_sample[0], Tokens)
        or _TOKENS.fullmatch(names.key(column.name))
        or lookup.request.options.text_column
    ]
    return (max(lists, key=_token_merit), _written(lookup)) if lists else None
