"""A loaded model with all that it needs to answer: inputs in, predictions out."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from padless.classify.head import Prediction
from padless.classify.inputs import READ_CHARACTERS, Inputs
from padless.models.base import Model
from padless.models.cascade import Cascade
from padless.models.evidence import find_evidence
from padless.models.familiarity import Familiarity
from padless.models.head import Head
from padless.models.held_out import HeldOut
from padless.notices import warn
from padless.runs.model_files import ModelFiles

if TYPE_CHECKING:
    from padless.models.similar import TrainingRows


@dataclass(frozen=True)
class Predictor:
    head: Head
    model: Model
    familiarity: Familiarity | None = None
    held_out: HeldOut | None = None
    training_rows: "TrainingRows | None" = None
    """For `similar`. A server hands these out, so they are read only if its operator asks."""
    files: ModelFiles | None = field(default=None, compare=False)
    tally: Counter[str] = field(default_factory=Counter, compare=False)
    """How many `texts` it has read so far, and how many of them were `cut`."""

    @property
    def is_fast(self) -> bool:
        return isinstance(self.model, Cascade)

    def predict(self, inputs: Inputs) -> list[Prediction]:
        """One prediction for each row. A row with an empty text gets an empty one."""
        self.head.schema.check(inputs)
        found, rows = [Prediction(None)] * len(inputs), inputs.filled()
        if rows:
            outputs = self.model.scores(inputs[rows].map(_without_surrogates))
            cuts = np.broadcast_to(outputs.cut, len(rows)).tolist()
            predictions = self.head.predictions(outputs.logits)
            for row, prediction, cut in zip(rows, predictions, cuts, strict=True):
                found[row] = replace(prediction, cut=True) if cut else prediction
            if self.familiarity and outputs.vectors is not None:
                shares = self.familiarity.of(outputs.vectors).tolist()
                for row, share in zip(rows, shares, strict=True):
                    found[row] = replace(found[row], familiarity=share)
        self.count(inputs, found)
        return [*map(self.head.schema.task_type.with_text, found, inputs.texts)]

    def count(self, inputs: Inputs, found: list[Prediction]) -> None:
        """Add predictions to the tally, which another process may have made."""
        self.tally.update(texts=len(inputs.filled()), cut=sum(one.cut for one in found))

    def with_reasons(self, inputs: Inputs, found: list[Prediction]) -> list[Prediction]:
        """Add `evidence` to the rows' predictions, and `similar` if it has the training rows."""
        explained, training = [], self.training_rows
        for at, prediction in enumerate(found):
            row = inputs[[at]].readable()[0].map(_without_surrogates)
            answering = whole = self.model
            if isinstance(self.model, Cascade):
                answering, whole = self.model.answering(row), self.model.whole
            evidence = find_evidence(answering, self.head, row) if row.filled() else []
            similar = None if training is None else training.nearest(whole, row)
            explained.append(replace(prediction, evidence=evidence, similar=similar))
        return explained

    @contextmanager
    def warning_of_cuts(self) -> Iterator[None]:
        before = self.tally.copy()
        yield
        since = self.tally - before
        warn_of_cuts(since["cut"], since["texts"], self.head)


def warn_of_cuts(cut: int, texts: int, head: Head) -> None:
    if cut:
        cure = "a higher --max-length" if head.schema.pairs else "--long-texts windows"
        more = f"To read them whole, train with {cure}."
        if head.reads_whole:
            more = f"It reads {READ_CHARACTERS:,} characters of each. Split them into several rows."
        warn(f"{cut:,} of {texts:,} texts are longer than the model reads, and were cut. {more}")


def _without_surrogates(text: str) -> str:
    """JSON and command lines can carry half a surrogate pair, which tokenizers refuse."""
    return text.encode(errors="replace").decode()
