"""Choosing the text and the label columns: by flag, by the run, by name and then by the values.

Where two readings stay plausible, the user is asked.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from padless.classify.inputs import Inputs
from padless.data.columns.extras import is_day_first, plain_cells, spare_columns
from padless.data.columns.labels import LabelChooser
from padless.data.columns.listed import listed_label_columns
from padless.data.columns.lookup import Lookup
from padless.data.columns.profiles import Column
from padless.data.columns.relations import tags_the_tokens_of
from padless.data.columns.texts import TextChooser
from padless.data.labels.literals import not_classification
from padless.data.table import Request, Table
from padless.errors import UserError


@dataclass(frozen=True)
class Roles:
    """Which columns hold the text, its pair and the labels."""

    text: Column
    pair: Column | None
    # One column, or one for each label or level; none when predicting.
    labels: tuple[Column, ...] = ()
    # Other columns of prose, which the user may have meant as the second text.
    unused: tuple[Column, ...] = ()
    extras: tuple[Column, ...] = ()
    day_first: bool = False
    # The training data's other columns that could be extras.
    spare: tuple[Column, ...] = ()

    @property
    def read(self) -> list[Column]:
        """The table's own columns that the texts come from."""
        return [part for c in (self.text, self.pair) if c for part in c.parts or (c,)]

    def inputs(self, texts_of: Callable[[Column], Sequence[str]]) -> Inputs:
        """Build a model's inputs from the chosen columns, for training and predicting alike."""
        pairs = texts_of(self.pair) if self.pair else None
        cells = [plain_cells(column, texts_of(column), self.day_first) for column in self.extras]
        return Inputs(texts_of(self.text), pairs, [*zip(*cells, strict=True)] if cells else None)


def choose_columns(
    table: Table, columns: list[Column], request: Request, *, is_export: bool = False
) -> Roles:
    lookup, schema = Lookup(table, columns, request), request.schema
    extras = lookup.given_extras()
    chooser = TextChooser(table, columns, request, lookup, extras)
    is_listed = request.labelled and not request.needs_labels
    if is_listed and request.options.label_column in (None, "none"):
        candidates = [] if request.options.label_column else chooser.candidates()
        labels = listed_label_columns(chooser.lookup, candidates)
    else:
        labels = chooser.lookup.given_labels() if request.labelled else ()
    text, pair, unused = chooser.texts(labels)
    roles = Roles(text, pair)
    rest = [c for c in chooser.candidates() if c not in roles.read]
    if request.needs_labels and not labels:
        labels = LabelChooser(table, columns, request, is_export).labels(rest)
    elif labels and (is_listed or labels[1:]) and not request.options.label_column:
        labels = LabelChooser(table, columns, request, is_export).with_slots(labels, rest)
    used = [*roles.read, *labels, *extras]
    if len(set(used)) < len(used):
        raise UserError(
            "--text-column, --pair-column, --label-column and --extra-columns must all differ."
        )
    if labels and not request.options.label_column and tags_the_tokens_of(labels[0], roles.text):
        place = f"{table.source}: the column {labels[0].name!r}"
        raise not_classification(place, "a tag for each token")
    return replace(
        roles,
        labels=labels,
        unused=tuple(c for c in unused if c not in labels),
        extras=extras,
        day_first=is_day_first(extras, bool(schema and schema.day_first)),
        spare=() if schema else (*spare_columns(c for c in rest if c not in used),),
    )
