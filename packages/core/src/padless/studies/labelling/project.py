"""A labelling project in memory: the user's sheet, the answers so far, and the texts' vectors."""

import gc
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from padless.classify.head import Value
from padless.classify.inputs import hashed
from padless.data.cells import as_text
from padless.data.examples import Source
from padless.data.label_names import name_texts
from padless.data.label_sheet import CHOSEN, RANDOM, SheetSettings
from padless.data.labels.listed import LabelList
from padless.data.labels.literals import COMMA, HASH
from padless.data.near_duplicates import skeleton
from padless.data.options import ReadOptions
from padless.data.predicting.outputs import check_output
from padless.data.predicting.replacing import protect
from padless.data.reading import Reading
from padless.data.splits import Splits, load_splits, read_training_table
from padless.errors import UserError
from padless.notices import command_line, note
from padless.studies.labelling.cache import TextEncoder, cached_vectors
from padless.studies.labelling.review import Labelled
from padless.studies.labelling.sheet import (
    Cells,
    UserSheet,
    check_format,
    label_speller,
    labels_by_row,
    read_sheet,
    write_sheet,
)
from padless.tasks.base import Integers, Mask, Scores, Task, dense

# Of more texts, a sample is encoded. It grows by this many once half as many are left to label.
SAMPLE_TEXTS = 20_000
# A label that a person typed joins the sheet's list with so many rows. Until then it may be a slip.
_ROWS_OF_A_NEW_LABEL = 3


@dataclass(frozen=True)
class Answer:
    labels: tuple[str, ...]
    round: int
    """0 for a row that was not picked."""
    is_chosen: bool


def open_project(
    data: Source,
    options: ReadOptions,
    labels: Mapping[str, str] | None,
    choose_encoder: Callable[[Splits], TextEncoder],
    out: Path | None = None,
    overwrite: bool = False,
) -> "Project":
    """Read the data and encode its texts. An `out` that cannot be written is refused first."""
    if out is not None:
        check_format(out)
        check_output(out, data, overwrite=overwrite)
    table, reading = read_training_table(data, options, labels)
    _refuse_other_tasks(reading)
    encoder = choose_encoder(load_splits(reading, options, valid="none", uses_unlabelled=True))
    sheet = read_sheet(table, reading)
    if out is not None:
        check_format(out, int(sheet.is_kept.sum()))
    protect(data)  # it holds the person's work, so no later --out may replace it
    source = Path(data).expanduser() if isinstance(data, str | os.PathLike) else None
    project = Project(source if source and source.exists() else None, sheet, reading, encoder)
    del table, reading  # which may take a gigabyte, as may the encoder
    gc.collect()
    project.encode()
    return project


def _refuse_other_tasks(reading: Reading) -> None:
    schema, source = reading.schema, reading.examples.source
    schema.task_type.require_one_answer("`label`", "Mark them in doccano or Label Studio.")
    if schema.pairs:
        raise UserError(
            f"{source} has pairs of texts, and `label` works on single texts. To label the first "
            "text alone, give --pair-column none. To join the two, name both in --text-column."
        )
    if schema.task_type.cell == "number":
        raise UserError(
            f"{source}: the column {schema.label_column!r} is read as quantities, and `label` does "
            "not do regression. If the numbers are classes, give --task single-label. To start "
            "with other labels, give --labels a,b,c."
        )


class Project:
    """A `row` is an index into the working set: distinct texts, in the order of their hashes.

    That order makes every result the same however the sheet is sorted. It is not thread-safe.
    """

    def __init__(
        self, source: Path | None, sheet: UserSheet, reading: Reading, encoder: TextEncoder
    ) -> None:
        self.source, self._sheet, self._encoder = source, sheet, encoder
        self.label_column = sheet.names[sheet.label_at]
        self._schema = schema = reading.schema
        self.task: Task = schema.task_type
        self._listed = set(schema.labels if reading.listed is None else reading.listed)
        self.descriptions = {name: (reading.listed or {}).get(name, "") for name in schema.labels}

        count, given = len(reading.examples), labels_by_row(reading)
        texts = [*reading.examples.texts, *(reading.unlabelled.texts if reading.unlabelled else ())]
        lines = np.concatenate([reading.examples.lines, reading.unlabelled_lines])
        positions, keys = sheet.lines.searchsorted(lines), hashed(texts)
        picked = np.array(
            [as_text(sheet.picked[position]) for position in positions.tolist()], "U6"
        )
        is_skipped = np.zeros(len(texts), dtype=bool)
        for at in count + np.flatnonzero(picked[count:] != ""):
            is_skipped[at] = as_text(sheet.cells(positions[at]).label) in ("?", "？")
        kept = _working_set(keys, count, picked != "", is_skipped)
        if not len(kept):
            raise UserError(f"Every text of {reading.examples.source} is marked `?`. Add others.")

        # Copies, since Python gives back no block of memory in which a string lives on.
        self._texts: list[str] = [texts[at].encode().decode() for at in kept.tolist()]
        self._keys, self._positions = keys[kept], positions[kept]
        self._near_keys = hashed(map(skeleton, self._texts))
        self._given = {
            row: Answer(given[at], sheet.round_of(positions[at]), bool(picked[at] == CHOSEN))
            for row, at in enumerate(kept.tolist())
            if at < count
        }
        self.answers = dict(self._given)
        # A corrected answer goes to every labelled row with that text.
        self._repeats: defaultdict[int, list[int]] = defaultdict(list)
        for at in np.setdiff1d(np.flatnonzero(np.isin(keys[:count], self._keys)), kept).tolist():
            self._repeats[int(self._keys.searchsorted(keys[at]))].append(int(positions[at]))
        self._added: set[str] = set()

    def encode(self) -> None:
        """Get the vectors of the texts and the labels' names. `open_project` calls this."""
        self._vectors = cached_vectors(self._encoder, self._texts)
        self._vectors.flags.writeable = False
        self._names: dict[str, Scores] = {"": np.zeros_like(self._vectors[0])}
        self.name_vectors()

    def __len__(self) -> int:
        return len(self._texts)

    def text(self, row: int) -> str:
        return self._texts[row]

    def line(self, row: int) -> int:
        return int(self._sheet.lines[self._positions[row]])

    def key(self, row: int) -> str:
        """A hash of the text, which stays the same when rows move."""
        return f"{int(self._keys[row]):016x}"

    def find(self, key: str) -> int | None:
        if not re.fullmatch("[0-9a-f]{16}", key):
            return None
        row = int(self._keys.searchsorted(np.uint64(int(key, 16))))
        return row if row < len(self) and self.key(row) == key else None

    def answer(self, row: int, answer: Answer | None) -> None:
        """Give a text its labels, which the task must have. None takes the answer back."""
        if answer is None:
            self.answers.pop(row, None)
        else:
            self.answers[row] = answer

    def spelling(self, name: str) -> str:
        """The label that a typed name means, or the name tidied if it is a new one."""
        if name in self.descriptions:
            return name
        if not (name := " ".join(as_text(name).split())):
            raise UserError("A label needs a name.")
        return LabelList(self.task.labels).find(name) or name

    def add_label(self, name: str) -> str:
        """Add a label, unless it is there in some spelling. Returns the spelling to use."""
        if (name := self.spelling(name)) not in self.descriptions:
            self._set_labels(self.descriptions | {name: ""})
            self._listed.add(name)
            self._added.add(name)
        return name

    def drop_unused_labels(self) -> None:
        """Forget each label from `add_label` that no answer has, such as a typing mistake."""
        if unused := self._added.difference(*(one.labels for one in self.answers.values())):
            self._set_labels(
                {k: words for k, words in self.descriptions.items() if k not in unused}
            )
            self._added -= unused

    def load_encoder(self) -> None:
        """Importing a framework stalls every thread, so a server does it before it answers."""
        self._encoder.load()(["warm up"])

    def name_vectors(self) -> Scores:
        """Encoding a new name takes a while, so any thread may call this ahead of `labelled`."""
        descriptions = self.descriptions
        words = name_texts(tuple(descriptions), descriptions)
        if new := [one for one in words if one not in self._names]:
            self._names.update(zip(new, cached_vectors(self._encoder, new), strict=True))
        return np.stack([self._names[one] for one in words])

    def labelled(self) -> Labelled:
        """The project as it is now, which another thread may use while the project changes."""
        rows = sorted(self.answers, key=lambda row: (self.answers[row].round, row))
        index = {label: at for at, label in enumerate(self.task.labels)}
        values = [[index[label] for label in self.answers[row].labels] for row in rows]
        return Labelled(
            vectors=self._vectors,
            names=self.name_vectors(),
            task=self.task,
            near_keys=self._near_keys,
            rows=np.array(rows, dtype=np.int64),
            targets=dense(self.task.targets(values, np.arange(len(rows)))),
            is_chosen=np.array([self.answers[row].is_chosen for row in rows], dtype=bool),
        )

    def write(
        self,
        out: Path,
        picks: Sequence[tuple[int, bool]] = (),
        suggestions: Sequence[Value | None] = (),
        overwrite: bool = False,
    ) -> None:
        """Write the whole sheet with the answers. `picks` go on top, as `pick` gives them."""
        check_output(out, self.source, overwrite=overwrite)
        sheet, spell, changes = self._sheet, label_speller(self.task), dict[int, Cells]()
        for row in self.answers.keys() | self._given.keys():
            if (answer := self.answers.get(row)) != self._given.get(row):
                cells = Cells(None, None, None, None)
                if answer:
                    how = CHOSEN if answer.is_chosen else RANDOM if answer.round else None
                    cells = Cells(spell(answer.labels), None, how, answer.round or None)
                changes |= dict.fromkeys([int(self._positions[row]), *self._repeats[row]], cells)
        top = [int(self._positions[row]) for row, _ in picks]
        for position, (_, is_random), value in zip(top, picks, suggestions, strict=True):
            suggested = spell(tuple(value)) if isinstance(value, list) else value and str(value)
            changes[position] = Cells(
                None, suggested or None, RANDOM if is_random else CHOSEN, self.round
            )
        write_sheet(Path(out), sheet, self._settings(), self.task.labels, changes, top, overwrite)

    @property
    def round(self) -> int:
        """The number of the next round."""
        return 1 + max((answer.round for answer in self.answers.values()), default=0)

    def command(self, verb: str, *words: str | Path) -> str:
        """A command with the flags that the sheet does not remember."""
        return command_line(self._encoder.package, verb, *map(str, words), *self._encoder.flags)

    def train_command(self, sheet: str | Path) -> str:
        return self.command("train", sheet)

    def _settings(self) -> SheetSettings:
        rows = Counter(label for answer in self.answers.values() for label in answer.labels)
        labels = {
            label: words
            for label, words in self.descriptions.items()
            # Only the list can say that a label with a comma is one label.
            if label in self._listed
            or rows[label] >= _ROWS_OF_A_NEW_LABEL
            or (self.task.cell == "labels" and re.search(f"{COMMA}|{HASH}", label))
        }
        return SheetSettings(
            text_column=self._sheet.text_column,
            label_column=self.label_column,
            task="multi-label" if self.task.cell == "labels" else "single-label",
            labels=labels,
        )

    def _set_labels(self, descriptions: dict[str, str]) -> None:
        self._schema = replace(self._schema, labels=tuple(descriptions))
        self.task, self.descriptions = self._schema.task_type, descriptions


def _working_set(
    keys: NDArray[np.uint64], labelled: int, is_picked: Mask, is_skipped: Mask
) -> Integers:
    """Indexes of the texts to encode, in the order of their keys. The first `labelled` have labels.

    The sample is of all texts, so that labelling a few brings in none that is not yet encoded.
    """
    distinct, first = np.unique(keys, return_index=True)
    has_label = first < labelled
    is_free = ~has_label & ~np.isin(distinct, keys[is_skipped])
    places = np.flatnonzero(is_free)[: SAMPLE_TEXTS // 2]
    size = SAMPLE_TEXTS * (1 + int(places.max(initial=0)) // SAMPLE_TEXTS)
    is_kept = is_free & (np.arange(len(first)) < size)
    is_kept |= has_label & (is_picked[first] | (has_label.cumsum() <= SAMPLE_TEXTS))
    if (left := int((is_free | has_label).sum())) > is_kept.sum():
        note(f"Working on a sample of {is_kept.sum():,} of the {left:,} texts. The sheet has all.")
    return first[is_kept]
